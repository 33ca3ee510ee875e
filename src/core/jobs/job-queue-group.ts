import { Injectable, type Type } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Transactions } from '../database/transactions/transactions.js';
import {
  JOB_STATES,
  type JobCounts,
  type JobState,
  type NewJob,
  parentJob,
  type QueueStore,
  type StoredJob,
} from './job.js';
import { JobRegistry } from './job.registry.js';
import { JobWriter } from './job.writer.js';
import { LazyJobs } from './lazy-jobs.js';
import { type JobPlacement, newJobs } from './new-job.js';
import { Queues } from './queues.js';

/** The jobs of one type. */
export class JobQueue {
  constructor(
    readonly type: string,
    private readonly store: QueueStore,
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

export interface PushOptions extends JobPlacement {
  /** The manager of the transaction to store the job in. Default: the transaction around the call, if there is one. */
  readonly manager?: EntityManager;
}

/** Pushes jobs, and tells what is in the queues. */
@Injectable()
export class JobQueueGroup {
  constructor(
    private readonly registry: JobRegistry,
    private readonly writer: JobWriter,
    private readonly lazy: LazyJobs,
    private readonly stores: Queues,
    private readonly transactions: Transactions,
  ) {}

  /** Stores jobs in the caller's transaction, so that they exist if and only if it commits. Answers their ids. */
  push<P extends object>(job: Type<P>, params: readonly NoInfer<P>[], options?: PushOptions): Promise<number[]>;
  push<P extends object>(job: Type<P>, params: NoInfer<P>, options?: PushOptions): Promise<number>;
  async push(job: Type<object>, params: object, options: PushOptions = {}): Promise<number | number[] | undefined> {
    const jobs = this.prepare(job, params, options);
    const ids = await this.writer.write(jobs, this.transactions.ofCaller(options.manager));
    return Array.isArray(params) ? ids : ids[0];
  }

  /** Checks jobs now, and stores them at the end of the operation. A crash before that loses them. */
  lazyPush<P extends object>(
    job: Type<P>,
    params: NoInfer<P> | readonly NoInfer<P>[],
    placement: JobPlacement = {},
  ): void {
    this.lazy.add(this.prepare(job, params, placement));
  }

  /** Runs the job's handler as a deferred update. It becomes a stored job if it fails, or if too many updates wait. */
  defer<P extends object>(job: Type<P>, params: NoInfer<P>): void {
    for (const prepared of this.prepare(job, params, {})) this.lazy.defer(prepared);
  }

  get(job: Type<object> | string): JobQueue {
    const type = typeof job === 'string' ? job : this.registry.typeOf(job);
    return new JobQueue(typeof type === 'string' ? type : type.name, this.stores.of(type), this.transactions);
  }

  /** The queues of the types that have a handler here, or any job. */
  async getQueues(): Promise<JobQueue[]> {
    const stored = await this.stores.widest.findTypes();
    const names = new Set([...this.registry.types.map(({ name }) => name), ...stored]);
    return [...names].sort().map((name) => this.get(name));
  }

  /** The number of waiting jobs of each type. */
  async getQueueSizes(): Promise<Record<string, number>> {
    const sizes: [string, number][] = [];
    for (const queue of await this.getQueues()) sizes.push([queue.type, await queue.getSize()]);
    return Object.fromEntries(sizes);
  }

  find(id: number): Promise<StoredJob | undefined> {
    return this.stores.widest.find(id);
  }

  /**
   * Keeps a waiting job from running, or aborts a running one in any process, once the caller's transaction commits.
   * Answers whether there was one.
   */
  async cancel(id: number, { manager }: Pick<PushOptions, 'manager'> = {}): Promise<boolean> {
    // A cancelled job cannot commit, so its cancellation of itself cannot wait for that.
    const transaction = id === parentJob.get()?.id ? undefined : this.transactions.ofCaller(manager);
    return (await this.stores.widest.cancel(id, transaction)) > 0;
  }

  private prepare(job: Type<object>, params: object, placement: JobPlacement): NewJob[] {
    return newJobs(this.registry.typeOf(job), Array.isArray(params) ? (params as object[]) : [params], placement);
  }
}
