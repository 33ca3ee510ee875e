import type { Transactions } from '../database/transactions/transactions.js';
import { JOB_STATES, type JobCounts, type JobState, type JobStore, type StoredJob } from './job-store.js';

/** The jobs of one type. */
export class JobQueue {
  constructor(
    readonly type: string,
    private readonly store: JobStore,
    private readonly transactions: Transactions,
  ) {}

  /** The number of jobs that wait, ready or delayed. */
  async getSize(): Promise<number> {
    return (await this.count('ready')) + (await this.count('delayed'));
  }

  async getCounts(): Promise<JobCounts> {
    const counts: Partial<JobCounts> = {};
    for (const state of JOB_STATES) counts[state] = await this.count(state);
    return counts as JobCounts;
  }

  list(state: JobState, limit: number = 50, offset: number = 0): Promise<StoredJob[]> {
    return this.store.list({ type: this.type, state }, { limit, offset });
  }

  /** Gives the abandoned jobs their attempts again, and answers their number. */
  async retryAbandoned(): Promise<number> {
    return this.store.retry({ type: this.type, state: 'abandoned' }, this.transactions.ofCaller());
  }

  /** Removes every job that is not running, and answers their number. */
  async empty(): Promise<number> {
    const transaction = this.transactions.ofCaller();
    let removed = 0;
    for (const state of JOB_STATES) removed += await this.store.discard({ type: this.type, state }, transaction);
    return removed;
  }

  private count(state: JobState): Promise<number> {
    return this.store.count({ type: this.type, state });
  }
}
