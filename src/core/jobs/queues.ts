import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { messageOf } from '../runtime/errors.js';
import type { JobType } from './job-type.js';
import type { JobAction, JobFilter, QueueStore, QueueSurvey, StoredJob } from './job.js';
import { JobRegistry } from './job.registry.js';
import { MysqlJobStore } from './mysql/mysql-job-store.js';
import { RedisJobStore } from './redis/redis-job-store.js';
import { RedisLink } from './redis/redis-link.js';

/** Says which store keeps the jobs of each type. */
@Injectable()
export class Queues implements OnModuleInit {
  private usesRedis = false;

  /** @internal Its parameters would make the published types need BullMQ's. */
  constructor(
    private readonly registry: JobRegistry,
    private readonly mysql: MysqlJobStore,
    private readonly redis: RedisJobStore,
    private readonly link: RedisLink,
  ) {}

  async onModuleInit(): Promise<void> {
    const asking = this.registry.types.find(({ store }) => store === 'redis');
    if (!asking) return;
    this.usesRedis = true;
    await this.link.open().catch((cause: unknown) => {
      throw new Error(`Job ${asking.name}: ${messageOf(cause)}`, { cause });
    });
    for (const name of await this.redis.findRelayedTypes()) {
      if (this.of(name) === this.redis) continue;
      new Logger('Jobs').error(`${name} has jobs left in Redis. They run only while it has store: 'redis'.`);
    }
  }

  get redisState(): 'up' | 'down' | undefined {
    return this.link.state;
  }

  findTypes(): Promise<string[]> {
    return this.widest.findTypes();
  }

  survey(type: string, cap?: number): Promise<QueueSurvey> {
    return this.of(type).survey(type, cap);
  }

  list(filter: JobFilter, page: { limit: number; offset: number }): Promise<StoredJob[]> {
    return this.of(filter.type).list(filter, page);
  }

  change(action: JobAction, jobs: JobFilter | { id: number }): Promise<number> {
    if (action !== 'cancel') return ('id' in jobs ? this.widest : this.of(jobs.type))[action](jobs);
    return this.widest.cancel((jobs as { id: number }).id);
  }

  get all(): QueueStore[] {
    return this.usesRedis ? [this.mysql, this.redis] : [this.mysql];
  }

  /** The store to ask about a job whose type is not known. The Redis store also sees every job in MySQL. */
  get widest(): QueueStore {
    return this.usesRedis ? this.redis : this.mysql;
  }

  of(type: JobType | string): QueueStore {
    const known = typeof type === 'string' ? this.registry.find(type) : type;
    if (!known) return this.widest;
    return known.store === 'redis' ? this.redis : this.mysql;
  }
}
