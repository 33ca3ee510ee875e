import { Injectable } from '@nestjs/common';
import { Database } from '../../database/database.js';
import { byIds, deleteByIds, literal, READ_LATEST, type Sql } from '../../database/sql.js';
import { Clock } from '../../runtime/clock.js';
import { matches } from '../job-table.js';
import type { Ticket } from '../job.store.js';
import { decodeError, type JobStep, type NewStep, type SavedStep } from './step.js';

export interface ClaimedStep {
  readonly ticket: Ticket;
  readonly step: NewStep;
}

export interface OpenWait extends Pick<JobStep, 'name' | 'event' | 'until'> {
  readonly jobId: number;
  readonly isDue: number | null;
}

/** The steps, sleeps and waits of jobs. */
@Injectable()
export class StepStore {
  readonly table: string;
  private readonly jobs: string;

  constructor(
    database: Database,
    private readonly clock: Clock,
  ) {
    this.table = database.table('job_steps');
    this.jobs = database.table('jobs');
  }

  /** A condition on a row of the jobs table, which the query calls by the given name. */
  hasAny(job: string = this.jobs): string {
    return `(${job}.claims > 0 AND EXISTS (SELECT 1 FROM ${this.table} step WHERE step.job_id = ${job}.id))`;
  }

  /** A job that has saved some of its work is under way, even while it waits. */
  isUnbegun(job?: string): string {
    return `checkpoint IS NULL AND (NOT ${this.hasAny(job)})`;
  }

  /**
   * Stores all of the steps or none. It locks their jobs' rows, and fails with a number out of range unless each is
   * still held by its claim. So one statement both saves a step and proves the right to.
   */
  async insert(steps: readonly ClaimedStep[], sql: Sql): Promise<void> {
    const rows = steps.map(({ ticket, step }) => {
      const { name, kind, position, took = 0, lasts, event, json, shown, error } = step;
      const held = `SELECT 1 FROM ${this.jobs} WHERE ${matches(ticket)} AND NOT cancel_requested LOCK IN SHARE MODE`;
      const times = [
        this.clock.sqlIn(-took),
        kind === 'step' ? this.clock.sql : 'NULL',
        lasts === undefined ? 'NULL' : this.clock.sqlIn(lasts),
      ];
      return `(${ticket.id} + IF(~0 + (NOT EXISTS (${held})), 0, 0), ${literal([name, kind, position, ticket.claims])},
        ${times.join()}, ${literal([event, event, json, shown, error])})`;
    });
    await sql.execute(
      `${READ_LATEST} INSERT INTO ${this.table} (job_id, name, kind, position, claims, started_at, finished_at, wake_at,
         event, waits_for, result, shown, error) VALUES ${rows.join()}`,
    );
  }

  /** Whether this very claim has stored the step, as when the answer to its INSERT was lost. */
  async isStoredBy({ ticket, step }: ClaimedStep, sql: Sql): Promise<boolean> {
    const query = `SELECT 1 FROM ${this.table} WHERE job_id = ? AND name = ? AND claims = ?`;
    return !!(await sql.selectValue(query, [ticket.id, step.name, ticket.claims]));
  }

  findSaved(jobId: number, sql: Sql, name?: string): Promise<SavedStep[]> {
    return sql.select(
      `SELECT name, kind, finished_at IS NOT NULL AS isFinished, result, shown, error
       FROM ${this.table} WHERE job_id = ${jobId} ${name === undefined ? '' : `AND name = ${literal(name)}`}`,
    );
  }

  async forgetFailures(jobId: number, names: readonly string[], sql: Sql): Promise<void> {
    await sql.execute(`DELETE FROM ${this.table} WHERE job_id = ? AND name IN (?) AND error IS NOT NULL`, [
      jobId,
      names,
    ]);
  }

  /** In the order in which they began. */
  async list(jobId: number, sql: Sql): Promise<JobStep[]> {
    const rows = await sql.select<Omit<JobStep, 'result'> & { result: string | null }>(
      `SELECT name, kind, started_at AS startedAt, finished_at AS finishedAt, wake_at AS until, event,
         COALESCE(shown, result) AS result, error FROM ${this.table} WHERE job_id = ? ORDER BY claims, position`,
      [jobId],
    );
    return rows.map(({ result, error, ...step }) => ({
      ...step,
      ...(result === null ? {} : { result: JSON.parse(result) as unknown }),
      error: error && decodeError(error).message,
    }));
  }

  /** The sleeps and waits that have not ended, the one that is due first at the end. */
  async findOpen(jobIds: readonly number[], sql: Sql): Promise<OpenWait[]> {
    if (jobIds.length === 0) return [];
    return sql.select(
      `SELECT job_id AS jobId, name, event, wake_at AS until, wake_at <= ${this.clock.sql} AS isDue FROM ${this.table}
       WHERE job_id IN (${jobIds.join()}) AND finished_at IS NULL ORDER BY wake_at IS NULL DESC, wake_at DESC, position DESC`,
    );
  }

  /** Only for transactions at READ COMMITTED, as is `deleteAllOf`. */
  async wipeSecretsOf(jobIds: readonly number[], transaction: Sql): Promise<void> {
    if (jobIds.length === 0) return;
    await transaction.execute(
      `UPDATE ${byIds(this.table, jobIds, 'job_id')} SET result = shown WHERE shown IS NOT NULL`,
    );
  }

  async deleteAllOf(jobIds: readonly number[], transaction: Sql): Promise<void> {
    await deleteByIds(this.table, jobIds, transaction, { column: 'job_id' });
  }
}
