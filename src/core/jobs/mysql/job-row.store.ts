import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { NamedLocks } from '../../database/connections.js';
import { Database } from '../../database/database.js';
import { bind, READ_LATEST, type Sql } from '../../database/sql.js';
import type { CallerTransaction } from '../../database/transactions/surroundings.js';
import type { Transaction } from '../../database/transactions/transaction.js';
import { Transactions } from '../../database/transactions/transactions.js';
import { Clock } from '../../runtime/clock.js';
import {
  JOB_STATES,
  type JobCounts,
  type JobFilter,
  type JobProgress,
  type NewJob,
  type QueueSurvey,
  type StoredJob,
} from '../job.js';
import { inState, OWNER } from '../job.store.js';

type Row = Omit<StoredJob, 'progress'> & { progress: string | null };

/** The jobs table, as producers and operators use it. `JobClaimStore` has the workers' side. */
@Injectable()
export class JobRowStore {
  private readonly table: string;
  private readonly writers = new WeakSet<Transaction>();
  private idStep?: number;

  constructor(
    private readonly database: Database,
    private readonly transactions: Transactions,
    private readonly namedLocks: NamedLocks,
    private readonly clock: Clock,
  ) {
    this.table = database.table('jobs');
  }

  /** A plain INSERT, which waits for no other producer and no worker. Answers the ids. */
  async insert(jobs: readonly NewJob[], sql: Sql): Promise<number[]> {
    const step = (this.idStep ??= await sql.selectValue<number>('SELECT @@auto_increment_increment')) ?? 1;
    this.noteWritten();
    const first = await sql.insert(
      `INSERT INTO ${this.table} (type, owner, priority, run_at, created_at, params, dedupe_key, concurrency_key,
         pushed_by, root_signature, root_time) VALUES ${jobs.map((job) => this.valuesOf(job)).join()}`,
    );
    return jobs.map((_job, index) => first + index * step);
  }

  /** Hops from each type to the next in the index, so the number of jobs does not matter. */
  async findTypes(): Promise<string[]> {
    const types: string[] = [];
    for (;;) {
      const next = await this.reader.selectValue<string>(
        `SELECT type FROM ${this.table} FORCE INDEX (by_queue) WHERE type > ? ORDER BY type LIMIT 1`,
        [types.at(-1) ?? ''],
      );
      if (next === undefined) return types;
      types.push(next);
    }
  }

  async count(filter: JobFilter): Promise<number> {
    const query = `SELECT COUNT(*) FROM ${this.table} FORCE INDEX (by_queue) WHERE ${this.matching(filter)}`;
    return (await this.reader.selectValue<number>(query)) ?? 0;
  }

  async survey(type: string, cap?: number): Promise<QueueSurvey> {
    const jobs = `FROM ${this.table} FORCE INDEX (by_queue) WHERE`;
    const counts = JOB_STATES.map((state) => {
      const rows = `${jobs} ${this.matching({ type, state })}`;
      return `(SELECT COUNT(*) ${cap ? `FROM (SELECT 1 ${rows} LIMIT ${cap}) capped` : rows}) AS \`${state}\``;
    });
    // Each priority has a lane of its own, and only the head of each is read.
    const heads = `SELECT MIN(run_at) AS due ${jobs} type = ${escape(type)} AND owner IN (${OWNER.ready}, ${OWNER.delayed})
                   GROUP BY type, owner, lane`;
    const { oldestReadyAt, ...rest } = (await this.reader.selectOne(
      `SELECT ${counts.join()}, (SELECT MIN(due) FROM (${heads}) heads WHERE due <= ${this.clock.sql}) AS oldestReadyAt`,
    )) as JobCounts & { oldestReadyAt: Date | null };
    return { counts: rest, oldestReadyAt };
  }

  async list(filter: JobFilter, { limit, offset }: { limit: number; offset: number }): Promise<StoredJob[]> {
    const rows = await this.reader.select<Row>(
      `${this.select} FORCE INDEX (by_queue) WHERE ${this.matching(filter)}
       ORDER BY owner, lane, run_at, id LIMIT ${bind('? OFFSET ?', [limit, offset])}`,
    );
    return rows.map(toJob);
  }

  async find(id: number): Promise<StoredJob | undefined> {
    const row = await this.reader.selectOne<Row>(`${this.select} WHERE id = ?`, [id]);
    return row && toJob(row);
  }

  /** A job that has stopped gets its attempts again. One that waits for its time only loses the wait. */
  retry(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number> {
    return this.change(
      `UPDATE ${this.table} SET failures = IF(owner = ${OWNER.delayed}, failures, 0), crashes = 0,
         cancel_requested = FALSE, run_at = ${this.clock.sql}, owner = ${OWNER.ready}`,
      `${this.matching(jobs)} AND owner < 0`,
      transaction,
    );
  }

  discard(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number> {
    return this.change(`DELETE FROM ${this.table}`, `${this.matching(jobs)} AND owner <= 0`, transaction);
  }

  /** A running job only gets a mark, which its worker reads and its commit checks. */
  cancel(id: number, transaction?: CallerTransaction): Promise<number> {
    return this.change(
      `UPDATE ${this.table} SET cancel_requested = TRUE, run_at = ${this.clock.sql},
         owner = IF(owner > 0, owner, ${OWNER.cancelled})`,
      `${this.matching({ id })} AND owner >= ${OWNER.delayed}`,
      transaction,
    );
  }

  /**
   * In the caller's transaction a range, or a row that is gone, would lock a gap and hold up every push until the
   * commit. So the rows are found first, the caller's uncommitted ones too, and changed one by one by their keys.
   */
  private async change(statement: string, where: string, transaction?: CallerTransaction): Promise<number> {
    if (!transaction) return this.database.changeInChunks(`${statement} WHERE ${where}`);
    const ids = await this.namedLocks.connection.inTurn(async (sql) => {
      await sql.execute('SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED');
      return sql.selectValues<number>(`SELECT id FROM ${this.table} WHERE ${where}`);
    });
    this.noteWritten();
    let changed = 0;
    for (const id of ids)
      changed += await transaction.sql.execute(`${READ_LATEST} ${statement} WHERE id = ${id} AND ${where}`);
    return changed;
  }

  private noteWritten(): void {
    const { current } = this.transactions;
    if (current) this.writers.add(current);
  }

  /** Work reads its own pushes, as it would without Orloj's transaction around it. Other reads get the latest. */
  private get reader(): Sql {
    const { current } = this.transactions;
    return current?.isOpen && this.writers.has(current) ? this.transactions.forCaller().sql : this.database.sql;
  }

  private matching(jobs: JobFilter | { id: number }): string {
    if ('id' in jobs) return `id = ${escape(jobs.id)}`;
    return `type = ${escape(jobs.type)} AND ${inState(jobs.state, this.clock.sql)}`;
  }

  private get select(): string {
    const states = JOB_STATES.map((state) => `WHEN ${inState(state, this.clock.sql)} THEN '${state}'`).join(' ');
    return `SELECT id, type, CASE ${states} END AS state, params AS payload, priority, failures, error, progress,
              pushed_by AS pushedBy, created_at AS createdAt, run_at AS runAt FROM ${this.table}`;
  }

  private valuesOf({ type, payload, delay, priority, dedupeKey, concurrencyKey, pushedBy, root }: NewJob): string {
    const owner = delay > 0 ? OWNER.delayed : OWNER.ready;
    const times = `${this.clock.sqlIn(delay)},${this.clock.sql}`;
    const keys = `${escape(dedupeKey)},${escape(concurrencyKey)},${escape(pushedBy)}`;
    const rootValues = root ? bind('?,?', [root.signature, root.time]) : 'NULL,NULL';
    return `(${escape(type.name)},${owner},${priority},${times},${escape(payload)},${keys},${rootValues})`;
  }
}

function toJob(row: Row): StoredJob {
  return { ...row, progress: JSON.parse(row.progress ?? 'null') as JobProgress | null };
}
