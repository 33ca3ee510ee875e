import { Injectable } from '@nestjs/common';
import { Database } from '../../database/database.js';
import { JobTypeStore } from '../job-type.store.js';
import { OWNER } from '../job.store.js';
import { JobClaimStore } from '../mysql/job-claim.store.js';
import { JobConnections } from '../mysql/job-connections.js';
import type { JobData } from './redis-job.js';

const MOST_ROWS = 500;

type Row = Omit<JobData, 'rootTime' | 'createdAt' | 'runAt'> & { rootTime: Date | null; createdAt: Date; runAt: Date };

/** The jobs table, as the place where a Redis type's jobs wait from their commit until they are relayed. */
@Injectable()
export class OutboxStore {
  private readonly ready: string;

  constructor(
    database: Database,
    private readonly claims: JobClaimStore,
    private readonly types: JobTypeStore,
    private readonly connections: JobConnections,
  ) {
    this.ready = `FROM ${database.table('jobs')} FORCE INDEX (by_queue) WHERE type = ? AND owner = ${OWNER.ready}`;
  }

  async look(type: string): Promise<'paused' | 'empty' | 'filled'> {
    const hasReady = await this.connections.forClaims.sql.selectValue<number>(
      `SELECT EXISTS (SELECT 1 ${this.ready}) FROM DUAL WHERE ${this.types.isNotPaused(type)}`,
      [type],
    );
    return hasReady === undefined ? 'paused' : hasReady ? 'filled' : 'empty';
  }

  /** Offers the next ready jobs, and deletes them only if they are accepted. Answers those that it deleted. */
  handOver(type: string, accept: (jobs: JobData[]) => Promise<boolean>): Promise<JobData[]> {
    return this.connections.forClaims.transaction(async (sql) => {
      const rows = await sql.select<Row>(
        `SELECT id, params AS payload, priority, failures, crashes, 0 AS stalls, error, checkpoint, pushed_by AS pushedBy,
           root_signature AS rootSignature, root_time AS rootTime, created_at AS createdAt, run_at AS runAt
         ${this.ready} ORDER BY lane, run_at, id LIMIT ${MOST_ROWS} FOR UPDATE SKIP LOCKED`,
        [type],
      );
      const jobs = rows.map(toData);
      if (jobs.length === 0 || !(await accept(jobs))) return [];
      await this.claims.deleteOwned(
        jobs.map(({ id }) => id),
        OWNER.ready,
        sql,
      );
      return jobs;
    });
  }
}

function toData({ rootTime, createdAt, runAt, ...row }: Row): JobData {
  return { ...row, rootTime: rootTime?.getTime() ?? null, createdAt: createdAt.getTime(), runAt: runAt.getTime() };
}
