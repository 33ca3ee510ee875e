import { Injectable } from '@nestjs/common';
import { Database } from '../../database/database.js';
import { sideBySide } from '../../database/own-transaction.js';
import { literal, lockFree, type Sql } from '../../database/sql.js';
import { Clock } from '../../runtime/clock.js';
import { assertKey } from '../../runtime/validation.js';
import { OWNER } from '../job-table.js';
import { encode } from './step.js';
import { type OpenWait, StepStore } from './step.store.js';

const KEEP_EVENT_DAYS = 7;
const MOST_AT_ONCE = 200;
const NEVER = `TIMESTAMP'9999-01-01 00:00:00'`;

/**
 * Events, and the ends of sleeps and waits. A wait ends only under the lock on its job's row, and so only once.
 *
 * A sender only inserts its event, and a worker's poll delivers it to the waits that are stored by then. A job stores
 * its wait first, and looks for the event as it falls asleep. So one of the two always finds the other.
 */
@Injectable()
export class Waits {
  private readonly events: string;
  private readonly jobs: string;

  constructor(
    private readonly database: Database,
    private readonly steps: StepStore,
    private readonly clock: Clock,
  ) {
    this.events = database.table('job_events');
    this.jobs = database.table('jobs');
  }

  /** A condition that holds while an event has yet to be delivered. */
  get hasNewEvents(): string {
    return `EXISTS (SELECT 1 FROM ${this.events} FORCE INDEX (by_age) WHERE is_new = TRUE)`;
  }

  async send(name: string, payload: unknown, sql: Sql): Promise<void> {
    assertKey("An event's name", name);
    const { json = 'null', shown } = encode(payload, `The payload of the event '${name}'`);
    const statement = `INSERT INTO ${this.events} (name, payload, shown, sent_at) VALUES (?, ?, ?, ${this.clock.sql})`;
    await sql.execute(statement, [name, json, shown]);
  }

  async hasEvent(name: string, sql: Sql): Promise<boolean> {
    return !!(await sql.selectValue(`SELECT 1 FROM ${this.events} WHERE name = ? LIMIT 1`, [name]));
  }

  /** Ends those of a job's sleeps and waits whose time or event has come. */
  async review(jobId: number, transaction: Sql): Promise<void> {
    await transaction.execute(`SELECT 1 FROM ${this.jobs} WHERE id = ${jobId} FOR UPDATE`);
    await this.end([jobId], transaction);
  }

  /** Makes a job that has just fallen asleep due when the first of these sleeps and waits ends, or has ended. */
  async setAlarm(jobId: number, names: readonly string[], transaction: Sql): Promise<void> {
    await this.end([jobId], transaction);
    await transaction.execute(
      `UPDATE ${this.jobs} SET run_at = (SELECT MIN(COALESCE(finished_at, wake_at, ${NEVER})) FROM ${this.steps.table}
         WHERE job_id = ${jobId} AND name IN (${literal(names)})) WHERE id = ${jobId} AND owner = ${OWNER.delayed}`,
    );
  }

  /** Ends a job's sleeps now. Answers whether it had any. */
  wake(jobId: number): Promise<boolean> {
    return this.database.transaction(async (transaction) => {
      const lock = `SELECT 1 FROM ${this.jobs} WHERE id = ? AND owner = ${OWNER.delayed} AND is_asleep FOR UPDATE`;
      if (!(await transaction.selectValue(lock, [jobId]))) return false;
      const ended = await transaction.execute(
        `UPDATE ${this.steps.table} SET finished_at = ${this.clock.sql}
         WHERE job_id = ${jobId} AND kind = 'sleep' AND finished_at IS NULL`,
      );
      await this.makeDue(ended > 0 ? [jobId] : [], transaction);
      return ended > 0;
    });
  }

  /** Gives some of the new events to the jobs that wait for them. Answers whether more may be left to do now. */
  async deliver(transaction: Sql): Promise<boolean> {
    const events = await transaction.selectValues<number>(
      `SELECT id FROM ${this.events} FORCE INDEX (by_age) WHERE is_new = TRUE ORDER BY sent_at
       LIMIT ${MOST_AT_ONCE} FOR UPDATE SKIP LOCKED`,
    );
    if (events.length === 0) return false;
    const takers = `FROM ${this.events} sent FORCE INDEX (PRIMARY) STRAIGHT_JOIN ${this.steps.table} step FORCE INDEX (by_event)
      ON step.waits_for = sent.name STRAIGHT_JOIN ${this.jobs} job ON job.id = step.job_id
      WHERE sent.id IN (${events.join()}) AND ${this.mayTake}`;
    const waiting = await transaction.selectValues<number>(`SELECT step.job_id ${takers} LIMIT ${MOST_AT_ONCE}`);
    // A job that an open transaction has locked keeps its event new, until the next poll.
    const free = await lockFree(this.jobs, waiting, transaction);
    const woken = await this.end(free, transaction);
    await this.makeDue(woken, transaction);
    if (waiting.length === MOST_AT_ONCE && woken.length > 0) return true;

    const owed =
      waiting.length === 0 ? [] : await transaction.selectValues<number>(`SELECT DISTINCT sent.id ${takers}`);
    const delivered = events.filter((id) => !owed.includes(id));
    if (delivered.length === 0) return false;
    await transaction.execute(
      `UPDATE ${this.events} FORCE INDEX (PRIMARY) SET is_new = FALSE WHERE id IN (${delivered.join()})`,
    );
    return events.length === MOST_AT_ONCE;
  }

  /** A day late, for a wait that is being stored as its event expires. */
  async removeOldEvents(): Promise<void> {
    const isOld = `is_new = FALSE AND sent_at < ${this.clock.sql} - INTERVAL ${KEEP_EVENT_DAYS + 1} DAY`;
    await this.database.removeUnlocked(this.events, isOld);
  }

  /** Whether the wait `step` may take the event `sent`: that came in time, and no other wait of the job has taken it. */
  private get mayTake(): string {
    return `sent.sent_at > step.started_at - INTERVAL ${KEEP_EVENT_DAYS} DAY AND sent.sent_at <= COALESCE(step.wake_at, ${NEVER})
      AND NOT EXISTS (SELECT 1 FROM ${this.steps.table} earlier WHERE earlier.job_id = step.job_id AND earlier.event_id = sent.id)`;
  }

  /** The jobs' rows must be locked. Answers those that had a sleep or a wait to end. */
  private async end(jobIds: readonly number[], transaction: Sql): Promise<number[]> {
    const open = (await this.steps.findOpen(jobIds, transaction)).reverse();
    const ended = new Set<number>();
    await sideBySide(new Set(open.map(({ jobId }) => jobId)), async (jobId) => {
      // One after another, since no two waits of a job take the same event.
      for (const wait of open) if (wait.jobId === jobId && (await this.endOne(wait, transaction))) ended.add(jobId);
    });
    return [...ended];
  }

  /** Answers whether its time or its event had come. */
  private async endOne({ jobId, name, event, isDue }: OpenWait, transaction: Sql): Promise<boolean> {
    const isIt = `job_id = ${jobId} AND step.name = ${literal(name)}`;
    const sent =
      event !== null &&
      (await transaction.selectOne<{ id: number; payload: string; shown: string | null }>(
        `SELECT sent.id, sent.payload, sent.shown FROM ${this.steps.table} step STRAIGHT_JOIN ${this.events} sent
           FORCE INDEX (by_name) WHERE ${isIt} AND sent.name = ${literal(event)} AND ${this.mayTake} ORDER BY sent.id LIMIT 1`,
      ));
    if (!sent && !isDue) return false;
    const taken = sent
      ? `, event_id = ${sent.id}, result = ${literal(sent.payload)}, shown = ${literal(sent.shown)}`
      : '';
    await transaction.execute(
      `UPDATE ${this.steps.table} step SET finished_at = ${this.clock.sql}, waits_for = NULL${taken} WHERE ${isIt}`,
    );
    return true;
  }

  /** A job that runs sees for itself, and one that waits for a retry keeps its time. */
  private async makeDue(jobIds: readonly number[], transaction: Sql): Promise<void> {
    if (jobIds.length === 0) return;
    await transaction.execute(
      `UPDATE ${this.jobs} FORCE INDEX (PRIMARY) SET run_at = LEAST(run_at, ${this.clock.sql})
       WHERE id IN (${jobIds.join()}) AND owner = ${OWNER.delayed} AND is_asleep`,
    );
  }
}
