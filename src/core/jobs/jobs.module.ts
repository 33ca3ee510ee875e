import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { JobFailures } from './job-failures.js';
import { JobQueueGroup } from './job-queue-group.js';
import { JobTypeStore } from './job-type.store.js';
import { JobPerformer } from './job.performer.js';
import { JobRegistry } from './job.registry.js';
import { JobRunner } from './job.runner.js';
import { JobStore } from './job.store.js';
import { JobWriter } from './job.writer.js';
import { JobsLifecycle } from './jobs.lifecycle.js';
import { LazyJobs } from './lazy-jobs.js';
import { HeldClaims } from './mysql/held-claims.js';
import { JobClaimStore } from './mysql/job-claim.store.js';
import { JobConnections } from './mysql/job-connections.js';
import { JobRowStore } from './mysql/job-row.store.js';
import { LimitedClaim } from './mysql/limited-claim.js';
import { MysqlJobStore } from './mysql/mysql-job-store.js';
import { WorkerReaper } from './mysql/worker-reaper.js';
import { WorkerPresence } from './presence.js';
import { Queues } from './queues.js';
import { OutboxStore } from './redis/outbox.store.js';
import { RedisClaims } from './redis/redis-claims.js';
import { RedisJobStore } from './redis/redis-job-store.js';
import { RedisLink } from './redis/redis-link.js';
import { WorkerStore } from './worker.store.js';

const providers = [
  JobFailures,
  JobQueueGroup,
  JobPerformer,
  JobRegistry,
  Queues,
  JobRunner,
  JobWriter,
  JobsLifecycle,
  LazyJobs,
  HeldClaims,
  JobClaimStore,
  JobConnections,
  JobStore,
  JobRowStore,
  JobTypeStore,
  LimitedClaim,
  MysqlJobStore,
  WorkerPresence,
  WorkerReaper,
  WorkerStore,
  OutboxStore,
  RedisClaims,
  RedisJobStore,
  RedisLink,
];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class JobsModule {}
