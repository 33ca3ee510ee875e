import { Injectable } from '@nestjs/common';
import { NamedLocks } from '../database/connections.js';
import { Database } from '../database/database.js';
import { DUPLICATE_KEY, type Sql } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';
import { errnoOf } from '../runtime/errors.js';
import { TaskStateStore } from './task-state.store.js';

/** Scheduled times that an instance has claimed and not seen through. A row that outlives its run is a missed time. */
@Injectable()
export class TimeClaimStore {
  private readonly table: string;
  private readonly sql: Sql;

  constructor(
    database: Database,
    namedLocks: NamedLocks,
    private readonly states: TaskStateStore,
    private readonly clock: Clock,
  ) {
    this.table = database.table('cron_claims');
    this.sql = namedLocks.connection.sql;
  }

  /**
   * Answers true to one instance only. While the winner's row stands, a rival meets its key; before the row goes, the
   * task's mark has moved past the time. There is no transaction for a frozen process to hold open.
   */
  async claim(task: string, time: Date): Promise<boolean> {
    try {
      const inserted = await this.sql.execute(
        `INSERT INTO ${this.table} (task, scheduled_for, claimed_at)
         SELECT name, ?, ${this.clock.sql} FROM ${this.states.table} WHERE name = ? AND claimed_for < ? FOR UPDATE`,
        [time, task, time],
      );
      if (inserted > 0) await this.states.advanceClaim(task, time);
      return inserted > 0;
    } catch (error) {
      if (errnoOf(error) === DUPLICATE_KEY) return false;
      throw error;
    }
  }

  async isOpen(task: string, time: Date): Promise<boolean> {
    const query = `SELECT 1 FROM ${this.table} WHERE task = ? AND scheduled_for = ?`;
    return (await this.sql.selectValue(query, [task, time])) !== undefined;
  }

  /** Closes the time's claim, or with `andEarlier` every claim up to it. Answers whether any was open. */
  async close(task: string, time: Date, andEarlier: boolean): Promise<boolean> {
    await this.states.advanceClaim(task, time);
    const statement = `DELETE FROM ${this.table} WHERE task = ? AND scheduled_for ${andEarlier ? '<=' : '='} ?`;
    return (await this.sql.execute(statement, [task, time])) > 0;
  }

  /** Each task's latest claim among those whose claimer has had time enough to take the lock. */
  findLingering(): Promise<{ task: string; time: Date }[]> {
    return this.sql.select(
      `SELECT task, MAX(scheduled_for) AS time FROM ${this.table} WHERE claimed_at < ${this.clock.sqlIn(-3000)} GROUP BY task`,
    );
  }
}
