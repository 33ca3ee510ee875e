import { Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { DatabaseModule } from '../database/database.module.js';
import { RuntimeModule } from '../runtime/runtime.module.js';
import { Claims } from './claims.js';
import { JobTypeStore } from './job-type.store.js';
import { JobExecutor } from './job.executor.js';
import { JobRegistry } from './job.registry.js';
import { JobStore } from './job.store.js';
import { Limits } from './limits.js';
import { JobConnections, WorkerPresence } from './presence.js';
import { Push } from './push.js';
import { Queues } from './queues.js';
import { WorkerStore } from './worker.store.js';

const shared = [JobExecutor, JobRegistry, JobStore, JobTypeStore, Push, Queues, WorkerPresence, WorkerStore];

@Module({
  imports: [DiscoveryModule, RuntimeModule, DatabaseModule],
  providers: [...shared, Claims, JobConnections, Limits],
  exports: shared,
})
export class JobsModule {}
