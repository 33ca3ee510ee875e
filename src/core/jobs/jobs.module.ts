import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { Claims } from './claims.js';
import { JobQueueGroup } from './job-queue-group.js';
import { JobTypeStore } from './job-type.store.js';
import { JobExecutor } from './job.executor.js';
import { JobRegistry } from './job.registry.js';
import { JobRunner } from './job.runner.js';
import { JobStore } from './job.store.js';
import { Limits } from './limits.js';
import { JobConnections, WorkerPresence } from './presence.js';
import { Push } from './push.js';
import { Queues } from './queues.js';
import { WorkerStore } from './worker.store.js';

const exported = [JobQueueGroup, JobRunner, JobRegistry, Queues, JobStore, JobTypeStore, WorkerStore, WorkerPresence];

@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [...exported, Push, Claims, Limits, JobExecutor, JobConnections],
  exports: exported,
})
export class JobsModule {}
