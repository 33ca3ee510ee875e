import { Injectable } from '@nestjs/common';
import { Database } from '../../database/database.js';
import { byIds, type Sql } from '../../database/sql.js';
import { Clock } from '../../runtime/clock.js';
import { type FollowUp, FollowUpStore, type Standing } from '../follow-up.store.js';
import type { GroupCounts } from '../job.js';

export type Tally = Record<Standing, number>;

export interface GroupProgress extends GroupCounts {
  /** The type that the group was pushed with. */
  readonly type: string;
  /** The members that wait or run. */
  readonly pending: number;
  readonly createdAt: Date;
  /** Set once every member has ended. */
  readonly finishedAt: Date | null;
  /** The id of the `onFinish` job, once it is pushed. */
  readonly onFinishId: number | null;
}

export interface LockedGroup extends Tally {
  readonly id: number;
  readonly finishedAt: Date | null;
}

const STANDINGS = ['pending', 'done', 'abandoned', 'cancelled'] as const;

export function addTo(tally: Tally, { was, became, members }: FollowUp): void {
  if (was) tally[was] -= members;
  tally[became] += members;
}

export function totalOf(tally: Tally): number {
  return STANDINGS.reduce((total, standing) => total + tally[standing], 0);
}

/** A group's row has the counts so far, and its follow-ups have the rest. No member and no producer locks it. */
@Injectable()
export class GroupStore {
  private readonly table: string;

  constructor(
    private readonly database: Database,
    private readonly followUps: FollowUpStore,
    private readonly clock: Clock,
  ) {
    this.table = database.table('job_groups');
  }

  insert(type: string, onFinish: string | undefined, transaction: Sql): Promise<number> {
    const statement = `INSERT INTO ${this.table} (type, on_finish, created_at) VALUES (?, ?, ${this.clock.sql})`;
    return transaction.insert(statement, [type, onFinish]);
  }

  async delete(id: number, transaction: Sql): Promise<void> {
    await transaction.execute(`DELETE FROM ${this.table} WHERE id = ${id}`);
  }

  /** In the order of the ids. */
  async lock(ids: readonly number[], transaction: Sql): Promise<LockedGroup[]> {
    if (ids.length === 0) return [];
    return transaction.select(
      `SELECT id, ${STANDINGS.join()}, finished_at AS finishedAt FROM ${byIds(this.table, ids)} FOR UPDATE`,
    );
  }

  /** Apart from `lock`, because it may take a megabyte for each group. */
  findOnFinish(id: number, sql: Sql): Promise<string | null | undefined> {
    return sql.selectValue(`SELECT on_finish FROM ${this.table} WHERE id = ${id}`);
  }

  async saveTally(id: number, tally: Tally, transaction: Sql): Promise<void> {
    const changes = STANDINGS.map((standing) => `${standing} = ${tally[standing]}`);
    await transaction.execute(`UPDATE ${this.table} SET ${changes.join()} WHERE id = ${id}`);
  }

  async hasFollowUps(id: number, sql: Sql): Promise<boolean> {
    return !!(await sql.selectValue(`SELECT 1 FROM ${this.followUps.table} WHERE group_id = ${id} LIMIT 1`));
  }

  async finish(id: number, onFinishId: number | undefined, transaction: Sql): Promise<void> {
    await transaction.execute(
      `UPDATE ${this.table} SET finished_at = ${this.clock.sql}, on_finish = NULL, on_finish_id = ? WHERE id = ${id}`,
      [onFinishId],
    );
  }

  async find(id: number, sql: Sql): Promise<GroupProgress | undefined> {
    return (await this.select('id = ?', [id], sql))[0];
  }

  /** Newest first. */
  list(limit: number, before: number = Number.MAX_SAFE_INTEGER): Promise<GroupProgress[]> {
    return this.select('id < ? ORDER BY id DESC LIMIT ?', [before, limit], this.database.sql);
  }

  async removeFinishedBefore(age: number): Promise<void> {
    await this.database.changeInChunks(`DELETE FROM ${this.table} WHERE finished_at < ${this.clock.sqlIn(-age)}`);
  }

  /** One statement, so that no follow-up is counted twice or missed as a worker moves it into the row. */
  private async select(rest: string, parameters: readonly unknown[], sql: Sql): Promise<GroupProgress[]> {
    const counts = STANDINGS.map(
      (standing) => `${standing} + (SELECT COALESCE(SUM(IF(became = '${standing}', members, 0)), 0)
        - COALESCE(SUM(IF(was = '${standing}', members, 0)), 0)
        FROM ${this.followUps.table} WHERE group_id = whole.id) AS ${standing}`,
    );
    const groups = await sql.select<Omit<GroupProgress, 'total'>>(
      `SELECT id, type, ${counts.join()}, created_at AS createdAt, finished_at AS finishedAt, on_finish_id AS onFinishId
       FROM ${this.table} whole WHERE ${rest}`,
      parameters,
    );
    return groups.map((group) => ({ ...group, total: totalOf(group) }));
  }
}
