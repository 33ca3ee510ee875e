import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { whereAll } from '../database/sql.js';
import { CronLockManager } from '../locks/cron-lock.manager.js';
import { Clock } from '../runtime/clock.js';
import { shortMessageOf } from '../runtime/errors.js';
import { INSTANCE } from '../runtime/operation.js';
import type { Answer, Trigger } from './task.js';

export const RUN_STATUSES = ['running', 'ok', 'skipped', 'error', 'interrupted', 'missed'] as const;

export type RunStatus = (typeof RUN_STATUSES)[number];

export interface NewRun {
  readonly task: string;
  readonly trigger: Trigger;
  readonly actor: string;
  readonly scheduledFor?: Date;
  readonly operationId?: string;
  readonly lockName?: string;
  readonly lockOwner?: string;
}

/** What the history keeps of an ending. */
interface Result {
  readonly status: RunStatus;
  readonly answer: Answer;
  readonly message?: string;
}

export interface RecordedRun {
  readonly id: number;
  readonly task: string;
  readonly trigger: Trigger;
  readonly actor: string;
  readonly instance: string;
  readonly operationId: string | null;
  readonly scheduledFor: Date | null;
  readonly startedAt: Date;
  readonly finishedAt: Date | null;
  readonly status: RunStatus;
  readonly result: unknown;
  readonly message: string | null;
}

export interface RunFilter {
  readonly task?: string;
  readonly status?: RunStatus;
  /** Only runs older than the one with this id. */
  readonly before?: number;
  readonly limit: number;
}

const LONGEST_RESULT = 16_000;

/** The run history. A killed run reads as running until `markInterrupted` has been called. */
@Injectable()
export class RunStore {
  private readonly table: string;

  constructor(
    private readonly database: Database,
    private readonly locks: CronLockManager,
    private readonly clock: Clock,
  ) {
    this.table = database.table('cron_runs');
  }

  /** With an ending, the run is recorded as over. */
  async insert(run: NewRun, ending?: Result): Promise<number> {
    const { task, trigger, actor, scheduledFor = null, operationId = null, lockName = null, lockOwner = null } = run;
    const origin = [task, trigger, actor.slice(0, 191), INSTANCE, scheduledFor, operationId, lockName, lockOwner];
    return this.database.sql.insert(
      `INSERT INTO ${this.table} (task, triggered_by, actor, instance, scheduled_for, operation_id, lock_name,
         lock_owner, status, result, message, started_at, finished_at)
       VALUES (?, ?, ${this.clock.sql}, ${ending ? this.clock.sql : 'NULL'})`,
      [origin, ending ? columnsOf(ending) : ['running', null, null]],
    );
  }

  /** With `isSuccess` the same statement sets its task's last success, so no crash can come between the two. */
  finish(id: number, ending: Result, isSuccess: boolean): Promise<number> {
    return this.database.sql.execute(
      `UPDATE ${this.table} run LEFT JOIN ${this.database.table('cron_tasks')} state ON state.name = run.task AND ?
       SET run.status = ?, run.result = ?, run.message = ?, run.finished_at = ${this.clock.sql},
         state.last_success_at = ${this.clock.sql} WHERE run.id = ?`,
      [isSuccess, ...columnsOf(ending), id],
    );
  }

  /** A run ends its record before it frees its lock, so a running one without a live lock was killed. */
  async markInterrupted(): Promise<void> {
    const running = await this.database.sql.select<{ id: number; name: string; owner: string | null }>(
      `SELECT id, lock_name AS name, lock_owner AS owner FROM ${this.table} WHERE status = 'running'`,
    );
    for (const { id, name, owner } of running) {
      const lock = await this.locks.inspect(name);
      if (lock ? lock.owner === owner && lock.holderIs !== 'gone' : await this.locks.isLocked(name)) continue;
      await this.database.sql.execute(
        `UPDATE ${this.table} SET status = 'interrupted', message = ? WHERE id = ? AND status = 'running'`,
        ['Its process died or lost the lock.', id],
      );
    }
  }

  /** Newest first. The index is forced, because the server likes to walk the primary key for `ORDER BY id`. */
  list({ task, status, before, limit }: RunFilter): Promise<RecordedRun[]> {
    const where = whereAll({ 'task = ?': task, 'status = ?': status, 'id < ?': before });
    const index = task ? (status ? 'by_task_status' : 'by_task') : status ? 'by_status' : 'PRIMARY';
    return this.select(`FORCE INDEX (${index}) WHERE ${where.sql} ORDER BY id DESC LIMIT ?`, [
      ...where.parameters,
      limit,
    ]);
  }

  async find(id: number): Promise<RecordedRun | undefined> {
    return (await this.select('WHERE id = ?', [id]))[0];
  }

  /** Each task's latest run of each status, newest first. It reads one index entry for each pair. */
  async findLatest(tasks: readonly string[]): Promise<RecordedRun[]> {
    if (tasks.length === 0) return [];
    const pairs = tasks.flatMap((task) => RUN_STATUSES.map((status) => [task, status]));
    const probe = `SELECT MAX(id) FROM ${this.table} FORCE INDEX (by_task_status) WHERE task = ? AND status = ?`;
    const ids = await this.database.sql.selectValues(pairs.map(() => probe).join(' UNION ALL '), pairs.flat());
    return this.select('WHERE id IN (?) ORDER BY id DESC', [ids.map((id) => id ?? 0)]);
  }

  removeOlderThan(age: number): Promise<number> {
    return this.database.changeInChunks(
      `DELETE FROM ${this.table} WHERE started_at < ${this.clock.sqlIn(-age)} AND status <> 'running'`,
    );
  }

  private async select(rest: string, parameters: readonly unknown[]): Promise<RecordedRun[]> {
    const rows = await this.database.sql.select<RecordedRun & { result: string | null }>(
      `SELECT id, task, triggered_by AS \`trigger\`, actor, instance, operation_id AS operationId, status, result, message,
         scheduled_for AS scheduledFor, started_at AS startedAt, finished_at AS finishedAt FROM ${this.table} ${rest}`,
      parameters,
    );
    return rows.map((row) => ({ ...row, result: JSON.parse(row.result ?? 'null') as unknown }));
  }
}

function columnsOf({ status, answer, message }: Result): unknown[] {
  const { status: _status, ...fields } = answer;
  const json = JSON.stringify(fields);
  const result =
    json.length <= LONGEST_RESULT ? json : JSON.stringify({ truncated: json.slice(0, LONGEST_RESULT / 4) });
  return [status, status === 'ok' ? result : null, message === undefined ? null : shortMessageOf(message)];
}
