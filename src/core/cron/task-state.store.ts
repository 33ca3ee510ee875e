import { Injectable } from '@nestjs/common';
import { NamedLocks } from '../database/connections.js';
import { Database } from '../database/database.js';
import type { Sql } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';

export interface TaskState {
  readonly name: string;
  /** When the task was first seen, or last given a new schedule. */
  readonly scheduledSince: Date;
  /** The latest scheduled time that an instance has claimed. */
  readonly claimedFor: Date;
  readonly lastSuccessAt: Date | null;
  readonly pausedAt: Date | null;
  readonly pausedBy: string | null;
  readonly resumedAt: Date | null;
}

/** What all instances must agree on about each task. It is reached outside the pool, so a busy pool delays no tick. */
@Injectable()
export class TaskStateStore {
  readonly table: string;
  private readonly sql: Sql;

  constructor(
    database: Database,
    namedLocks: NamedLocks,
    private readonly clock: Clock,
  ) {
    this.table = database.table('cron_tasks');
    this.sql = namedLocks.connection.sql;
  }

  async addMissing(names: readonly string[]): Promise<void> {
    if (names.length === 0) return;
    await this.sql.execute(
      `INSERT INTO ${this.table} (name, schedule, scheduled_since, claimed_for)
       VALUES ${names.map(() => `(?, '', ${this.clock.sql}, ${this.clock.sql})`).join()}
       ON DUPLICATE KEY UPDATE name = name`,
      names,
    );
  }

  /** A new schedule starts now: it makes up none of the times that it would have had. */
  async setSchedule(name: string, schedule: string): Promise<void> {
    await this.sql.execute(
      `UPDATE ${this.table}
       SET scheduled_since = ${this.clock.sql}, claimed_for = GREATEST(claimed_for, ${this.clock.sql}), schedule = ?
       WHERE name = ? AND schedule <> ?`,
      [schedule.slice(0, 255), name, schedule.slice(0, 255)],
    );
  }

  find(name: string): Promise<TaskState | undefined> {
    return this.sql.selectOne(`${this.select} WHERE name = ?`, [name]);
  }

  list(): Promise<TaskState[]> {
    return this.sql.select(this.select);
  }

  async advanceClaim(name: string, time: Date): Promise<void> {
    await this.sql.execute(`UPDATE ${this.table} SET claimed_for = ? WHERE name = ? AND claimed_for < ?`, [
      time,
      name,
      time,
    ]);
  }

  async recordSuccess(name: string): Promise<void> {
    await this.sql.execute(`UPDATE ${this.table} SET last_success_at = ${this.clock.sql} WHERE name = ?`, [name]);
  }

  async pause(name: string, actor: string): Promise<void> {
    await this.sql.execute(
      `UPDATE ${this.table} SET paused_at = ${this.clock.sql}, paused_by = ? WHERE name = ? AND paused_at IS NULL`,
      [actor, name],
    );
  }

  async resume(name: string): Promise<void> {
    await this.sql.execute(
      `UPDATE ${this.table} SET paused_at = NULL, paused_by = NULL, resumed_at = ${this.clock.sql}
       WHERE name = ? AND paused_at IS NOT NULL`,
      [name],
    );
  }

  async databaseTime(): Promise<Date> {
    return (await this.sql.selectValue<Date>(`SELECT ${this.clock.sql}`)) as Date;
  }

  private get select(): string {
    return `SELECT name, scheduled_since AS scheduledSince, claimed_for AS claimedFor, last_success_at AS lastSuccessAt,
              paused_at AS pausedAt, paused_by AS pausedBy, resumed_at AS resumedAt FROM ${this.table}`;
  }
}
