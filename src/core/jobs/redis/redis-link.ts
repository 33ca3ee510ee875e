import { Injectable, Logger, ServiceUnavailableException } from '@nestjs/common';
import type { Redis } from 'ioredis';
import { Database } from '../../database/database.js';
import { Settings } from '../../options.js';
import { messageOf } from '../../runtime/errors.js';
import { detached } from '../../runtime/scope.js';
import type { BullQueue } from './bull-queue.js';
import { BullQueues } from './bull-queues.js';

const ANSWER_WITHIN = 2000;
const RECONNECT_EVERY = 500;
const REPEAT_COMPLAINT_AFTER = 60_000;

/** This process's one connection to Redis. While that is down, commands fail at once and never queue up. */
@Injectable()
export class RedisLink {
  private readonly logger = new Logger('Jobs');
  private opening?: Promise<BullQueues>;
  private client?: Redis;
  private complainedAt?: number;

  constructor(
    private readonly settings: Settings,
    private readonly database: Database,
  ) {}

  get isUp(): boolean {
    return this.client?.status === 'ready';
  }

  /** Undefined while nothing has asked for Redis. */
  get state(): 'up' | 'down' | undefined {
    return this.client && (this.isUp ? 'up' : 'down');
  }

  /** Loads the packages and connects, once. It throws for a fault in the set-up, and not for a Redis that is down. */
  open(): Promise<BullQueues> {
    return (this.opening ??= detached(() => this.connect()));
  }

  /** For work whose answer would be wrong without Redis. */
  async demand(): Promise<BullQueues> {
    const queues = await this.open();
    if (!this.isUp) throw new ServiceUnavailableException('Redis cannot be reached, and some jobs are kept there.');
    return queues;
  }

  async queueOf(type: string): Promise<BullQueue> {
    return (await this.open()).of(type);
  }

  /** For work that can do without Redis: a failure is logged, and answered with the fallback. */
  async attempt<T>(work: () => Promise<T>, fallback: T): Promise<T> {
    try {
      return await work();
    } catch (error) {
      this.complain(error);
      return fallback;
    }
  }

  complain(error: unknown): void {
    if (performance.now() - (this.complainedAt ?? -Infinity) < REPEAT_COMPLAINT_AFTER) return;
    this.complainedAt = performance.now();
    this.logger.error(`Redis fails, so its job types wait and counts leave out what it holds: ${messageOf(error)}`);
  }

  close(): void {
    this.client?.disconnect();
  }

  private async connect(): Promise<BullQueues> {
    const { redisUrl } = this.settings.jobs;
    if (!redisUrl) throw new Error("The Redis store needs the option jobs.redisUrl, such as 'redis://localhost:6379'.");
    const advice = 'The Redis store needs two more packages. Install them with `npm install bullmq@6 ioredis@6`.';
    const [bullmq, { Redis }] = await Promise.all([import('bullmq'), import('ioredis')]).catch((cause: unknown) => {
      throw new Error(`${advice} (${messageOf(cause)})`, { cause });
    });
    // The peer range takes any version, so that an app with queues of its own on an older BullMQ can install Orloj.
    if (!('createRedisBackend' in bullmq)) throw new Error(`${advice} (The installed BullMQ is older.)`);
    const client = (this.client = new Redis(redisUrl, {
      lazyConnect: true,
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      autoResendUnfulfilledCommands: false,
      connectTimeout: ANSWER_WITHIN,
      socketTimeout: ANSWER_WITHIN,
      retryStrategy: () => RECONNECT_EVERY,
    }));
    client.on('error', (error) => this.complain(error)).on('ready', () => void this.greet(client));
    await this.attempt(() => client.connect(), undefined);
    return new BullQueues(bullmq, client, `${this.settings.tablePrefix}${this.database.name}`);
  }

  private async greet(client: Redis): Promise<void> {
    if (this.complainedAt !== undefined) this.logger.log('Redis answers again.');
    this.complainedAt = undefined;
    const policy = /maxmemory_policy:(\S+)/.exec(await client.info('memory').catch(() => ''))?.[1] ?? 'noeviction';
    if (policy === 'noeviction') return;
    this.logger.error(`Redis has maxmemory-policy ${policy}, and will drop jobs when it is full. Set noeviction.`);
  }
}
