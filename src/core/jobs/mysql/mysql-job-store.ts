import { Injectable } from '@nestjs/common';
import { LOCK_WAIT_TIMEOUT, type Sql } from '../../database/sql.js';
import type { CallerTransaction } from '../../database/transactions/surroundings.js';
import { errnoOf } from '../../runtime/errors.js';
import type { JobType } from '../job-type.js';
import type { Claim, JobFilter, QueueStore, QueueSurvey, StoredJob } from '../job.js';
import { WorkerPresence } from '../presence.js';
import { HeldClaims } from './held-claims.js';
import { JobClaimStore, type ReadyRow } from './job-claim.store.js';
import { JobConnections } from './job-connections.js';
import { JobRowStore } from './job-row.store.js';
import { LimitedClaim } from './limited-claim.js';
import { MysqlClaim } from './mysql-claim.js';

/** A cursor misses late commits and higher priorities, so the head of the queue is read again at least this often. */
const CURSOR_LIFE = 100;

/** The default store: the jobs table in the host's own database. */
@Injectable()
export class MysqlJobStore implements QueueStore {
  private readonly cursors = new Map<JobType, { last: ReadyRow; expiresAt: number }>();

  constructor(
    private readonly rows: JobRowStore,
    private readonly claims: JobClaimStore,
    private readonly limited: LimitedClaim,
    private readonly held: HeldClaims,
    private readonly presence: WorkerPresence,
    private readonly connections: JobConnections,
  ) {}

  async findReady(types: readonly JobType[]): Promise<JobType[]> {
    const { forClaims } = this.connections;
    await this.presence.serve(types);
    const probes = await this.claims.probe(
      types.map(({ name }) => name),
      forClaims.sql,
    );
    for (const { type, hasDue } of probes) {
      if (hasDue) await forClaims.transaction((sql) => this.claims.promoteDue(type, sql));
    }
    return types.filter(({ name }) =>
      probes.some(({ type, hasReady, hasDue }) => type === name && (hasReady || hasDue)),
    );
  }

  async claim(type: JobType, limit: number, { throttle }: { throttle: boolean }): Promise<Claim[]> {
    const owner = await this.presence.owner();
    if (type.isLimited) await this.held.flush();
    let claims: MysqlClaim[] = [];
    try {
      await this.connections.forClaims.transaction(async (sql) => {
        const rows = await (type.isLimited
          ? this.limited.choose(type, limit, throttle, sql)
          : this.next(type, limit, sql));
        await this.claims.assign(
          rows.map(({ id }) => id),
          owner,
          sql,
        );
        // A job that resumes from a checkpoint would not see the changes that its twins were pushed for.
        await this.claims.absorbTwins(
          rows.flatMap((row) => (row.checkpoint === null && row.dedupeKey) || []),
          sql,
        );
        claims = rows.map((row) => new MysqlClaim(type, row, owner, this.held));
        for (const claim of claims) this.held.add(claim);
      });
      return claims;
    } catch (error) {
      for (const claim of claims) this.held.forget(claim);
      // A frozen worker has the type's turn, until the server drops its connection.
      if (errnoOf(error) === LOCK_WAIT_TIMEOUT) return [];
      throw error;
    }
  }

  flush(): Promise<void> {
    return this.held.flush();
  }

  findTypes(): Promise<string[]> {
    return this.rows.findTypes();
  }

  count(filter: JobFilter): Promise<number> {
    return this.rows.count(filter);
  }

  survey(type: string, cap?: number): Promise<QueueSurvey> {
    return this.rows.survey(type, cap);
  }

  list(filter: JobFilter, page: { limit: number; offset: number }): Promise<StoredJob[]> {
    return this.rows.list(filter, page);
  }

  find(id: number): Promise<StoredJob | undefined> {
    return this.rows.find(id);
  }

  retry(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number> {
    return this.rows.retry(jobs, transaction);
  }

  discard(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number> {
    return this.rows.discard(jobs, transaction);
  }

  cancel(id: number, transaction?: CallerTransaction): Promise<number> {
    return this.rows.cancel(id, transaction);
  }

  private async next(type: JobType, limit: number, transaction: Sql): Promise<ReadyRow[]> {
    const now = performance.now();
    const cursor = this.cursors.get(type);
    const from = cursor && cursor.expiresAt > now ? cursor.last : undefined;
    const rows = await this.claims.lockReady(type.name, limit, { from }, transaction);
    const last = rows[limit - 1];
    if (last) this.cursors.set(type, { last, expiresAt: from && cursor ? cursor.expiresAt : now + CURSOR_LIFE });
    else this.cursors.delete(type);
    return from && !last ? this.next(type, limit, transaction) : rows;
  }
}
