import type { Connection, FieldPacket, QueryOptions, ResultSetHeader } from 'mysql2';
import { errnoOf } from '../runtime/errors.js';
import { OUT_OF_RANGE } from './sql-errors.js';
import { bind } from './sql-literals.js';

export { bind, literal } from './sql-literals.js';

/**
 * Prefixes a locking statement on a row that is renewed from outside the transaction. MariaDB's snapshot isolation,
 * on by default since 11.6.2, would refuse it. Other servers read the prefix as a comment.
 */
export const READ_LATEST = '/*M!110602 SET STATEMENT innodb_snapshot_isolation = OFF FOR */';

const DATETIME = 12;
const BIGINT = 8;
const DECIMAL = 246;
const IN_TRANSACTION = 1;

type Answer = [rows: unknown, fields: FieldPacket[] | undefined];

export type Statement = (connection: Connection) => Promise<Answer>;

/** Lends a connection for one statement. */
export type Lender = (use: Statement) => Promise<Answer>;

/** Only a function overrides a function of the host's, and rows are read faster without one. */
const PLAIN_CAST: QueryOptions['typeCast'] = (_field, next) => next();

/** The `auto_increment_increment` that each connection had when it was last looked at. */
const idSteps = new WeakMap<Connection, number>();

/** Sends the text as it is, and reads plain rows, whatever options the host has given the driver. */
export function send(connection: Connection, sql: string): Promise<Answer> {
  const { config } = connection;
  const { queryFormat } = config;
  const typeCast = typeof config.typeCast === 'function' ? PLAIN_CAST : true;
  const query = { sql, values: [], dateStrings: true, rowsAsArray: false, nestTables: false, typeCast };
  return new Promise((resolve, reject) => {
    // It would look for its placeholders inside the values too, and no option of a query turns it off.
    config.queryFormat = undefined;
    try {
      connection.query(query, (error, rows, fields) => {
        if (error) reject(error);
        else resolve([rows, fields]);
      });
    } finally {
      config.queryFormat = queryFormat;
    }
  });
}

/** Whether a transaction was open after a statement that answers no rows. */
export function isInTransaction([header]: Answer): boolean {
  return ((header as ResultSetHeader).serverStatus & IN_TRANSACTION) !== 0;
}

/** For a statement that must commit by itself, on a connection whose last borrower may have turned autocommit off. */
export async function committing(connection: Connection, statement: Statement): Promise<Answer> {
  const answer = await statement(connection);
  if (isInTransaction(answer)) await send(connection, 'COMMIT AND NO CHAIN NO RELEASE');
  return answer;
}

/** Runs the core's own statements. Times are UTC dates and integers are numbers, whatever the host's driver options. */
export class Sql {
  constructor(private readonly lend: Lender) {}

  async select<Row>(sql: string, parameters: readonly unknown[] = []): Promise<Row[]> {
    const [answer, fields = []] = await this.send(sql, parameters);
    const rows = answer as Record<string, unknown>[];
    for (const { name, columnType } of fields) {
      const convert =
        columnType === DATETIME ? toDate : columnType === BIGINT || columnType === DECIMAL ? Number : null;
      if (convert) for (const row of rows) if (row[name] !== null) row[name] = convert(row[name] as string);
    }
    return rows as Row[];
  }

  async selectOne<Row>(sql: string, parameters: readonly unknown[] = []): Promise<Row | undefined> {
    return (await this.select<Row>(sql, parameters))[0];
  }

  /** The first column of every row. */
  async selectValues<Value>(sql: string, parameters: readonly unknown[] = []): Promise<Value[]> {
    const rows = await this.select<Record<string, Value>>(sql, parameters);
    return rows.map((row) => Object.values(row)[0] as Value);
  }

  async selectValue<Value>(sql: string, parameters: readonly unknown[] = []): Promise<Value | undefined> {
    return (await this.selectValues<Value>(sql, parameters))[0];
  }

  /** Answers the number of rows that the statement matched. */
  async execute(sql: string, parameters: readonly unknown[] = []): Promise<number> {
    const [header] = await this.send(sql, parameters);
    return (header as ResultSetHeader).affectedRows;
  }

  /** Answers the id of the first inserted row. */
  async insert(sql: string, parameters: readonly unknown[] = []): Promise<number> {
    const [header] = await this.send(sql, parameters);
    return Number((header as ResultSetHeader).insertId);
  }

  /**
   * Answers the ids of all the inserted rows. The server names only the first, and the step to the next can change at
   * any time. So the statement must add `zero` to one of its numbers: that overflows unless the step is as expected.
   */
  async insertMany(count: number, statement: (zero: string) => string): Promise<number[]> {
    if (count === 1) return [await this.insert(statement('0'))];
    let step = 1;
    const insert: Statement = async (connection) => {
      step = idSteps.get(connection) ?? 1;
      try {
        return await send(connection, statement(`IF(~0 + (@@auto_increment_increment <> ${step}), 0, 0)`));
      } catch (error) {
        if (errnoOf(error) !== OUT_OF_RANGE) throw error;
        const present = await sqlOn(connection).selectValue<number>('SELECT @@auto_increment_increment');
        if (!present || present === step) throw error;
        idSteps.set(connection, present);
        return insert(connection);
      }
    };
    const [header] = await this.lend(insert);
    const first = Number((header as ResultSetHeader).insertId);
    return Array.from({ length: count }, (_, index) => first + index * step);
  }

  private send(sql: string, parameters: readonly unknown[]): Promise<Answer> {
    return this.lend((connection) => send(connection, bind(sql, parameters)));
  }
}

export function sqlOn(connection: Connection): Sql {
  return new Sql((use) => use(connection));
}

function toDate(text: string): Date {
  return new Date(`${text.replace(' ', 'T')}Z`);
}

/**
 * A table to read, change or lock the rows with these ids in. Given `id IN (…)` alone, MariaDB may scan whatever the
 * index hint, and wait at another's uncommitted row. `column` must be the first of the primary key.
 */
export function byIds(table: string, ids: readonly number[], column: string = 'id', alias: string = 'found'): string {
  const list = ids.map((id) => `SELECT ${id} AS wanted`).join(' UNION ALL ');
  return `(${list}) ids STRAIGHT_JOIN ${table} ${alias} FORCE INDEX (PRIMARY) ON ${alias}.${column} = ids.wanted`;
}

/**
 * Locks those of the rows that match and that nobody else has locked, and answers their ids. A locking search of a
 * range would also lock the row after its end, and hide that from whoever looks for it with SKIP LOCKED.
 */
export async function lockFree(
  table: string,
  ids: readonly number[],
  sql: Sql,
  where: string = 'TRUE',
): Promise<number[]> {
  if (ids.length === 0) return [];
  return sql.selectValues(`SELECT id FROM ${byIds(table, [...new Set(ids)])} WHERE ${where} FOR UPDATE SKIP LOCKED`);
}

export async function deleteByIds(
  table: string,
  ids: readonly number[],
  sql: Sql,
  { column = 'id', where = 'TRUE' }: { column?: string; where?: string } = {},
): Promise<number> {
  if (ids.length === 0) return 0;
  return sql.execute(`${READ_LATEST} DELETE found FROM ${byIds(table, ids, column)} WHERE ${where}`);
}

/** Joins those conditions whose value is given. Each has one placeholder. */
export function whereAll(conditions: Record<string, unknown>): { sql: string; parameters: unknown[] } {
  const given = Object.entries(conditions).filter(([, value]) => value !== undefined);
  return { sql: given.map(([sql]) => sql).join(' AND ') || 'TRUE', parameters: given.map(([, value]) => value) };
}
