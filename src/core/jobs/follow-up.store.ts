import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { deleteByIds, literal, type Sql } from '../database/sql.js';
import { idsOf, MOST_IDS } from './job-table.js';

/** How a group counts a member. */
export type Standing = 'pending' | 'done' | 'abandoned' | 'cancelled';

/** What ties a job to others. */
export interface Ties {
  readonly groupId: number | null;
  readonly key: string | null;
  readonly orderKey: string | null;
  /** Whether it may have a row elsewhere that must go when it does. */
  leavesRows: number | boolean;
  /** Whether a step's result may have a field to wipe once the job is done. */
  hasSecrets?: boolean;
}

export const TIE_COLUMNS =
  'group_id AS groupId, job_key AS `key`, order_key AS orderKey, (tags IS NOT NULL OR parent_id IS NOT NULL OR claims > 0) AS leavesRows';

export function isInLine({ key, orderKey }: Pick<Ties, 'key' | 'orderKey'>): boolean {
  return key !== null || orderKey !== null;
}

export function isTied(job: Ties, isRemoved: boolean): boolean {
  return job.groupId !== null || isInLine(job) || !!job.hasSecrets || (isRemoved && !!job.leavesRows);
}

export interface JobChange {
  readonly type: string;
  readonly id: number;
  readonly ties: Ties;
  readonly was: Standing;
  readonly became: Standing;
  readonly isRemoved?: boolean;
}

export interface FollowUp {
  readonly id: number;
  /** Set where the job's line may move on, or where its links or its secrets may go. */
  readonly jobId: number | null;
  readonly groupId: number | null;
  readonly members: number;
  /** Null for new members. */
  readonly was: Standing | null;
  readonly became: Standing;
}

/**
 * What a job's change leaves to do for its group and its line. It is only inserted, in the transaction of the change,
 * so jobs share no row that they would have to lock.
 */
@Injectable()
export class FollowUpStore {
  readonly table: string;

  constructor(database: Database) {
    this.table = database.table('job_follow_ups');
  }

  async note(changes: readonly JobChange[], transaction: Sql): Promise<void> {
    const rows = new Map<string, [string, number | null, number | null, number, Standing, Standing]>();
    for (const { type, id, ties, was, became, isRemoved = false } of changes) {
      const isOwn = isRemoved || isInLine(ties) || ties.hasSecrets;
      if (!isTied(ties, isRemoved) || (!isOwn && was === became)) continue;
      const name = isOwn ? String(id) : [type, ties.groupId, was, became].join();
      rows.set(name, [type, isOwn ? id : null, ties.groupId, (rows.get(name)?.[3] ?? 0) + 1, was, became]);
    }
    await this.insert([...rows.values()], transaction);
  }

  noteNewMembers(type: string, groupId: number, members: number, transaction: Sql): Promise<void> {
    return this.insert([[type, null, groupId, members, null, 'pending']], transaction);
  }

  /** Has the lines of these jobs looked at again. */
  noteLinesOf(type: string, jobIds: readonly number[], transaction: Sql): Promise<void> {
    const rows = jobIds.map((id) => [type, id, null, 0, 'pending', 'pending']);
    return this.insert(rows, transaction);
  }

  /** The caller must have the type's turn. */
  findOldest(type: string, transaction: Sql): Promise<FollowUp[]> {
    return transaction.select<FollowUp>(
      `SELECT id, job_id AS jobId, group_id AS groupId, members, was, became FROM ${this.table} FORCE INDEX (by_type)
       WHERE type = ? ORDER BY id LIMIT ${MOST_IDS}`,
      [type],
    );
  }

  async delete(followUps: readonly FollowUp[], transaction: Sql): Promise<void> {
    await deleteByIds(this.table, idsOf(followUps), transaction);
  }

  private async insert(rows: readonly unknown[][], transaction: Sql): Promise<void> {
    if (rows.length === 0) return;
    await transaction.execute(
      `INSERT INTO ${this.table} (type, job_id, group_id, members, was, became) VALUES ${literal(rows)}`,
    );
  }
}
