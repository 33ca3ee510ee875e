import type { Transaction } from '../database/transactions/transaction.js';
import { Operation } from '../runtime/operation.js';
import { Revocation } from '../runtime/revocation.js';
import type { Activity, RunningWork } from '../runtime/running-work.js';
import type { Claim } from './claim.js';
import type { JobEnding } from './job-ending.js';
import type { JobRoot, ParentJob } from './job.js';

/** One call of a handler, as its steps pass it on. */
export class Execution implements ParentJob {
  readonly id: number;
  readonly root: JobRoot | undefined;
  readonly groupId: number | undefined;
  /** The first of the jobs. */
  readonly claim: Claim;
  readonly revocation: Revocation;
  readonly operation: Operation;
  readonly activity: Activity;
  transaction?: Transaction;
  /** One for each job, once the handler has returned. */
  endings: readonly JobEnding[] = [];
  /** Set once nothing can fail the jobs any more. */
  isSuccess = false;
  private readonly startedAt = performance.now();

  constructor(
    /** One job, or the jobs of a chunk. */
    readonly claims: readonly Claim[],
    work: RunningWork,
  ) {
    const { job, type, revocation } = (this.claim = claims[0] as Claim);
    this.id = job.id;
    this.root = job.root;
    this.groupId = job.groupId ?? undefined;
    this.revocation = claims.length === 1 ? revocation : Revocation.ofAny(claims.map((it) => it.revocation));
    const parentId = (claims.every((it) => it.job.pushedBy === job.pushedBy) && job.pushedBy) || undefined;
    this.operation = new Operation({ source: 'job', actor: 'system', parentId }, this.revocation);
    this.activity = this.operation.activity = work.begin('job', type.name, job.id);
  }

  /** Milliseconds since its start. */
  get took(): number {
    return Math.round(performance.now() - this.startedAt);
  }
}
