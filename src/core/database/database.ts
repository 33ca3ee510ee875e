import { Inject, Injectable } from '@nestjs/common';
import type { Connection, PoolOptions } from 'mysql2';
import type { DataSource } from 'typeorm';
import { Settings } from '../options.js';
import { Clock } from '../runtime/clock.js';
import { Events } from '../runtime/events.js';
import { Shutdown } from '../runtime/shutdown.js';
import { inTransaction } from './own-transaction.js';
import { Pool } from './pool.js';
import { Scoped } from '../runtime/scope.js';
import { committing, deleteByIds, lockFree, send, Sql, type Statement } from './sql.js';
import { isReadOnlyError, retryDeadlocks } from './sql-errors.js';
import { primaryOptionsOf } from './typeorm/driver.js';
import { Watchdog } from './watchdog.js';
import type { PooledConnection } from './wire.js';

export const ORLOJ_DATA_SOURCE = Symbol('ORLOJ_DATA_SOURCE');

/** Takes the statements of `Database.sql`, for work that must go on while the pool has no connection to give. */
export const inPlaceOfPool = new Scoped<Sql>();

const MYSQL2_POOL_SIZE = 10;

/** The primary database, as the core's stores use it. */
@Injectable()
export class Database {
  private readonly pooledSql = new Sql((use) => this.runAndCommit(use));
  readonly connectionOptions: PoolOptions;
  readonly watchdog: Watchdog;
  readonly pool: Pool;
  /** The level of a transaction that names none. It is read from the server at start. */
  isolation = 'REPEATABLE READ';
  private mayPipeline = false;

  constructor(
    @Inject(ORLOJ_DATA_SOURCE) readonly dataSource: DataSource,
    private readonly settings: Settings,
    clock: Clock,
    events: Events,
    shutdown: Shutdown,
  ) {
    this.connectionOptions = primaryOptionsOf(dataSource);
    this.watchdog = new Watchdog(this.connectionOptions, events, shutdown);
    this.pool = new Pool(dataSource, this.watchdog, clock, events);
  }

  /** Statements that commit by themselves, outside any transaction of the caller's. */
  get sql(): Sql {
    return inPlaceOfPool.get() ?? this.pooledSql;
  }

  get name(): string {
    return this.dataSource.driver.database ?? '';
  }

  get poolSize(): number {
    return this.connectionOptions.connectionLimit || MYSQL2_POOL_SIZE;
  }

  table(name: string): string {
    return `\`${this.settings.tablePrefix}${name}\``;
  }

  /** A transaction of the core's own. READ COMMITTED takes no gap locks, so it never holds up an insert. */
  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return retryDeadlocks(() =>
      this.borrow(async (connection) => {
        await send(connection, 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
        return inTransaction(connection, work);
      }),
    );
  }

  /** Repeats an UPDATE or DELETE, given without its LIMIT, in short transactions until no row matches. */
  async changeInChunks(statement: string, parameters: readonly unknown[] = []): Promise<number> {
    const chunk = 5000;
    for (let total = 0; ;) {
      const changed = await this.transaction((sql) => sql.execute(`${statement} LIMIT ${chunk}`, parameters));
      total += changed;
      if (changed < chunk) return total;
    }
  }

  /** Deletes the matching rows by their `id`, in short transactions. Locked rows can leave some for the next call. */
  async removeUnlocked(table: string, where: string): Promise<void> {
    const chunk = 900;
    for (;;) {
      const found = await this.sql.selectValues<number>(`SELECT id FROM ${table} WHERE ${where} LIMIT ${chunk}`);
      if (found.length === 0) return;
      const removed = await this.transaction(async (sql) =>
        deleteByIds(table, await lockFree(table, found, sql, where), sql),
      );
      if (found.length < chunk || removed === 0) return;
    }
  }

  async readServer(): Promise<void> {
    const valueOf = async (...names: string[]): Promise<string | undefined> =>
      (await this.sql.selectOne<{ Value: string }>('SHOW SESSION VARIABLES WHERE Variable_name IN (?)', [names]))
        ?.Value;
    this.isolation = (await valueOf('transaction_isolation', 'tx_isolation'))?.replace('-', ' ') ?? this.isolation;
    // Aurora can hang on a statement that comes early, and compression numbers its packets in another way.
    this.mayPipeline = !this.connectionOptions.compress && (await valueOf('aurora_version')) === undefined;
  }

  /** Whether a statement may be sent on the connection before the last one is answered. */
  takesPipeline(connection: Connection): boolean {
    return this.mayPipeline && this.watchdog.isKnownDirect(connection);
  }

  lend<T>(use: (connection: Connection) => Promise<T>): Promise<T> {
    return retryDeadlocks(() => this.borrow(use));
  }

  runAndCommit(statement: Statement): ReturnType<Statement> {
    return this.lend((connection) => committing(connection, statement));
  }

  takeConnection(): Promise<PooledConnection> {
    return this.dataSource.driver.obtainMasterConnection() as Promise<PooledConnection>;
  }

  /** What a read-only server has refused is not stored, so after a switchover it is tried once more. */
  private async borrow<T>(use: (connection: Connection) => Promise<T>, isRetry: boolean = false): Promise<T> {
    const connection = await this.takeConnection();
    try {
      return await use(connection);
    } catch (error) {
      if (!isReadOnlyError(error)) throw error;
      connection.destroy();
      if (isRetry || !(await this.watchdog.findsWritable())) throw error;
      return await this.borrow(use, true);
    } finally {
      connection.release();
    }
  }
}
