import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import type { Sql } from '../database/sql.js';
import type { JobRoot, JobState } from './job.js';

/** A job's `owner` is the id of the worker that runs it, or one of these. */
export const OWNER = { ready: 0, delayed: -1, abandoned: -2, cancelled: -3 } as const;

/** The condition for each state. They exclude each other, and each is a range of the queue's index. */
export function inState(state: JobState, now: string): string {
  const waitsForTime = `owner = ${OWNER.delayed} AND lane = 0`;
  if (state === 'ready') return `(owner = ${OWNER.ready} OR (${waitsForTime} AND run_at <= ${now}))`;
  if (state === 'delayed') return `(${waitsForTime} AND run_at > ${now})`;
  return state === 'running' ? 'owner > 0' : `owner = ${OWNER[state]}`;
}

/** The roots that have been pushed. Producers only ever insert here, so they never wait for each other. */
@Injectable()
export class JobStore {
  private readonly table: string;

  constructor(private readonly database: Database) {
    this.table = database.table('job_roots');
  }

  async insert(roots: readonly JobRoot[], sql: Sql): Promise<void> {
    const rows = roots.map(({ signature, time }) => [signature, time]);
    await sql.execute(`INSERT INTO ${this.table} (signature, root_time) VALUES ?`, [rows]);
  }

  async isSuperseded({ signature, time }: JobRoot): Promise<boolean> {
    const query = `SELECT 1 FROM ${this.table} WHERE signature = ? AND root_time > ? LIMIT 1`;
    return (await this.database.sql.selectValue(query, [signature, time])) !== undefined;
  }

  /** Keeps one row for each signature: its latest. */
  async pruneRoots(): Promise<void> {
    const { sql } = this.database;
    for (let after = 0; ;) {
      const ids = await sql.selectValues<number>(
        `SELECT id FROM ${this.table} root WHERE id > ? AND id <> (SELECT id FROM ${this.table} latest
           WHERE latest.signature = root.signature ORDER BY root_time DESC, id DESC LIMIT 1) ORDER BY id LIMIT 900`,
        [after],
      );
      if (ids.length === 0) return;
      after = Math.max(...ids);
      await sql.execute(`DELETE root FROM ${this.table} root FORCE INDEX (PRIMARY) WHERE id IN (?)`, [ids]);
    }
  }
}
