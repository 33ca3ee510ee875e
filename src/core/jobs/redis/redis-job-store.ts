import { Injectable } from '@nestjs/common';
import type { CallerTransaction } from '../../database/transactions/surroundings.js';
import { Shutdown } from '../../runtime/shutdown.js';
import type { JobType } from '../job-type.js';
import {
  type Claim,
  JOB_STATES,
  type JobFilter,
  type JobState,
  type QueueStore,
  type QueueSurvey,
  type StoredJob,
} from '../job.js';
import { MysqlJobStore } from '../mysql/mysql-job-store.js';
import type { BullQueue } from './bull-queue.js';
import { OutboxStore } from './outbox.store.js';
import { RedisClaims } from './redis-claims.js';
import { type JobData, type RedisJob, toStoredJob } from './redis-job.js';
import { RedisLink } from './redis-link.js';

const PAGE = 200;

type Action = 'retry' | 'discard' | 'cancel';

const CHANGES: Record<Action, readonly JobState[]> = {
  retry: ['delayed', 'abandoned', 'cancelled'],
  discard: ['ready', 'delayed', 'abandoned', 'cancelled'],
  cancel: ['ready', 'delayed', 'running'],
};

/**
 * The store on BullMQ. A job is pushed to MySQL like any other, and a worker relays it once it is ready. So each answer
 * here has two parts. MySQL is asked first: a job that moves in between is then seen twice, and not missed.
 */
@Injectable()
export class RedisJobStore implements QueueStore {
  constructor(
    private readonly mysql: MysqlJobStore,
    private readonly outbox: OutboxStore,
    private readonly link: RedisLink,
    private readonly held: RedisClaims,
    private readonly shutdown: Shutdown,
  ) {}

  /** While Redis is down any type may have a job, so that a run does not end as if none were ready. */
  async findReady(types: readonly JobType[]): Promise<JobType[]> {
    const unrelayed = await this.mysql.findReady(types);
    const ready: JobType[] = [];
    for (const type of types) {
      const queue = await this.link.queueOf(type.name);
      await this.held.serve(type, queue);
      if (!this.link.isUp || unrelayed.includes(type) || (await this.hasReady(queue))) ready.push(type);
    }
    return ready;
  }

  async claim(type: JobType, limit: number): Promise<Claim[]> {
    const queue = await this.link.queueOf(type.name);
    if (!this.link.isUp) return [];
    const outbox = await this.outbox.look(type.name);
    if (outbox === 'filled') await this.relay(queue);
    return outbox === 'paused' ? [] : this.held.take(type, queue, limit);
  }

  flush(): Promise<void> {
    return this.held.flush();
  }

  async findTypes(): Promise<string[]> {
    return [...new Set([...(await this.mysql.findTypes()), ...(await this.findRelayedTypes())])];
  }

  /** The names of the types that have any job in Redis. */
  async findRelayedTypes(): Promise<string[]> {
    const types: string[] = [];
    const queues = await this.link.open();
    for (const queue of await this.link.attempt(() => queues.all(), [])) {
      const counts = await Promise.all(JOB_STATES.map((state) => this.countIn(queue.type, state)));
      if (counts.some(Boolean)) types.push(queue.type);
    }
    return types;
  }

  async count(filter: JobFilter): Promise<number> {
    return (await this.mysql.count(filter)) + (await this.countIn(filter.type, filter.state));
  }

  async survey(type: string, cap?: number): Promise<QueueSurvey> {
    const { counts, oldestReadyAt } = await this.mysql.survey(type, cap);
    for (const state of JOB_STATES) counts[state] += await this.countIn(type, state);
    const [next] = await this.listIn({ type, state: 'ready' }, 0, 1);
    return {
      counts,
      oldestReadyAt: !next || (oldestReadyAt && oldestReadyAt < next.runAt) ? oldestReadyAt : next.runAt,
    };
  }

  /** Those in Redis come before those that are still in MySQL. */
  async list(filter: JobFilter, { limit, offset }: { limit: number; offset: number }): Promise<StoredJob[]> {
    const inRedis = await this.countIn(filter.type, filter.state);
    const unrelayed = await this.mysql.list(filter, { limit, offset: Math.max(0, offset - inRedis) });
    const jobs = [...(await this.listIn(filter, offset, limit)), ...unrelayed];
    return [...new Map(jobs.map((job) => [job.id, job])).values()].slice(0, limit);
  }

  async find(id: number): Promise<StoredJob | undefined> {
    const row = await this.mysql.find(id);
    const found = row ? undefined : await this.locate(id);
    return found ? toStoredJob(found.job, found.state) : row;
  }

  async retry(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number> {
    return this.change('retry', jobs, await this.mysql.retry(jobs, transaction), transaction);
  }

  async discard(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number> {
    return this.change('discard', jobs, await this.mysql.discard(jobs, transaction), transaction);
  }

  async cancel(id: number, transaction?: CallerTransaction): Promise<number> {
    return this.change('cancel', { id }, await this.mysql.cancel(id, transaction), transaction);
  }

  private async hasReady(queue: BullQueue): Promise<boolean> {
    return (await this.link.attempt(() => queue.hasReady(), true)) && (await this.outbox.look(queue.type)) !== 'paused';
  }

  /** The rows go only after Redis has the jobs, and the marks against a second relay only after the rows. */
  private async relay(queue: BullQueue): Promise<void> {
    const accept = (jobs: JobData[]): Promise<boolean> =>
      this.link.attempt(() => queue.addRelayed(jobs).then(() => true), false);
    const relayed = await this.outbox.handOver(queue.type, accept);
    if (relayed.length > 0) await this.link.attempt(() => queue.forgetRelayed(relayed), undefined);
  }

  private async countIn(type: string, state: JobState): Promise<number> {
    const queue = await this.link.queueOf(type);
    return this.link.attempt(() => queue.count(state), 0);
  }

  private async listIn({ type, state }: JobFilter, offset: number, limit: number): Promise<StoredJob[]> {
    const queue = await this.link.queueOf(type);
    return (await this.link.attempt(() => queue.list(state, offset, limit), [])).map((job) => toStoredJob(job, state));
  }

  private async locate(id: number): Promise<{ queue: BullQueue; job: RedisJob; state: JobState } | undefined> {
    for (const queue of await (await this.link.demand()).all()) {
      const found = await queue.find(id);
      if (found) return { queue, ...found };
    }
    return undefined;
  }

  /**
   * Goes on in Redis with what has been done in MySQL, and answers the number of jobs changed in both. Redis cannot be
   * a part of a transaction, so there the change follows the commit, and the answer is what it would change now.
   */
  private async change(
    action: Action,
    jobs: JobFilter | { id: number },
    inMysql: number,
    transaction: CallerTransaction | undefined,
  ): Promise<number> {
    if ('id' in jobs && (inMysql > 0 || (await this.mysql.find(jobs.id)))) return inMysql;
    if (!transaction) return inMysql + (await this.changeRelayed(action, jobs));
    const states = CHANGES[action];
    const found = 'id' in jobs ? await this.locate(jobs.id) : undefined;
    const count = 'id' in jobs ? Number(!!found) : await (await this.link.demand()).of(jobs.type).count(jobs.state);
    if (count === 0 || !states.some((state) => state === ('id' in jobs ? found?.state : jobs.state))) return inMysql;
    transaction.afterCommit(() => this.shutdown.background(`A job's ${action}`, this.changeRelayed(action, jobs)));
    return inMysql + count;
  }

  private async changeRelayed(action: Action, jobs: JobFilter | { id: number }): Promise<number> {
    if ('id' in jobs) {
      const found = await this.locate(jobs.id);
      return Number(!!found && (await found.queue[action](found.job, found.state)));
    }
    const queue = (await this.link.demand()).of(jobs.type);
    let changed = 0;
    // Counted first, so that jobs which come back into the state meanwhile cannot keep this going.
    for (let left = await queue.count(jobs.state); left > 0; left -= PAGE) {
      const page = await queue.list(jobs.state, 0, Math.min(left, PAGE));
      changed += (await Promise.all(page.map((job) => queue[action](job, jobs.state)))).filter(Boolean).length;
    }
    return changed;
  }
}
