import type { ConnectionGate } from '../../database/transactions/transaction-connection.js';
import { Revocation } from '../../runtime/revocation.js';
import type { JobType } from '../job-type.js';
import {
  type Claim,
  type ClaimedJob,
  ClaimLostError,
  JobCancelledError,
  type JobProgress,
  type Return,
} from '../job.js';
import { type BullQueue, LOCK_DURATION } from './bull-queue.js';
import type { RedisClaims } from './redis-claims.js';
import { type JobData, type RedisJob, toClaimedJob, withStallsCounted } from './redis-job.js';

/** A hold on a job in Redis: BullMQ's lock. It is checked before each commit, and cannot be a part of one. */
export class RedisClaim implements Claim {
  readonly job: ClaimedJob;
  readonly revocation = new Revocation();
  private readonly token: string;
  private data: JobData;
  private unsavedProgress?: JobProgress;

  constructor(
    readonly type: JobType,
    private readonly locked: RedisJob,
    private readonly queue: BullQueue,
    private readonly held: RedisClaims,
  ) {
    this.token = locked.token ?? '';
    this.data = withStallsCounted(locked);
    this.job = toClaimedJob(this.data);
  }

  get gate(): ConnectionGate {
    return this.held.connections;
  }

  /** A claim that Redis cannot confirm is given up. */
  async verify(): Promise<void> {
    if (!(await this.held.link.attempt(() => this.renew(), false))) this.lose();
    this.revocation.throwIfRevoked();
  }

  saveCheckpoint(): Promise<void> {
    return this.verify();
  }

  // Saved any sooner, the state would make a retry pass over effects that were then rolled back.
  async checkpointCommitted(checkpoint: string): Promise<void> {
    if (checkpoint === this.data.checkpoint) return;
    this.data = { ...this.data, checkpoint, crashes: 0 };
    await this.held.link.attempt(() => this.save(this.data), false);
  }

  completeIn(): Promise<void> {
    return this.verify();
  }

  complete(): void {
    void this.held.end(this, () => this.remove());
  }

  // Finished jobs are written first. Otherwise this one could take the last suspect down with it, already charged.
  async chargeCrash(): Promise<void> {
    await this.held.flush();
    await this.held.link.attempt(() => this.save({ ...this.data, crashes: this.data.crashes + 1 }), false);
  }

  reportProgress({ done, total, message }: JobProgress): void {
    this.unsavedProgress = { done: Number(done), total: total && Number(total), message: message?.slice(0, 150) };
  }

  async giveBack(how: Return): Promise<boolean> {
    const wasHeld = await this.held.end(this, () => this.moveBack(how));
    return wasHeld && !(this.revocation.reason instanceof ClaimLostError);
  }

  /** Renews the lock, passes on its loss or a cancellation, and writes progress. Answers whether the lock is held. */
  async renew(): Promise<boolean> {
    const [isHeld] = await Promise.all([this.extendLock(), this.noticeCancellation()]);
    const progress = this.unsavedProgress;
    this.unsavedProgress = undefined;
    if (!isHeld) this.lose();
    else if (progress) await this.locked.updateProgress(progress);
    return isHeld;
  }

  async noticeCancellation(): Promise<void> {
    if (await this.queue.isCancelled(this.job.id)) this.revocation.revoke(new JobCancelledError(this.job.id));
  }

  private async moveBack({ state, delay = 0, failures, crashes, error }: Return): Promise<boolean> {
    const { locked, token } = this;
    const data = {
      ...this.data,
      failures: failures ?? this.data.failures,
      crashes: crashes ?? this.data.crashes,
      error: error ?? this.data.error,
      runAt: state === 'ready' ? this.data.runAt : Math.round(Date.now() + delay),
    };
    if (!(await this.save(data))) return false;
    if (state === 'cancelled' || (await this.queue.isCancelled(data.id))) {
      await this.queue.addCancelled(data);
      return this.remove();
    }
    if (state === 'ready') await locked.moveToWait(token);
    else if (state === 'delayed') await locked.moveToDelayed(data.runAt, token);
    else await locked.moveToFailed(new Error(error), token, false);
    return true;
  }

  // BullMQ lets anyone write a job's data, so the lock is checked first.
  private async save(data: JobData): Promise<boolean> {
    const isHeld = await this.extendLock();
    if (isHeld) await this.locked.updateData(data);
    return isHeld;
  }

  private async extendLock(): Promise<boolean> {
    return (await this.locked.extendLock(this.token, LOCK_DURATION)) === 1;
  }

  private async remove(): Promise<boolean> {
    await this.locked.moveToCompleted(undefined, this.token, false);
    return true;
  }

  private lose(): void {
    this.revocation.revoke(new ClaimLostError(this.job.id));
  }
}
