import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { CronTokenGuard, LockInterceptor } from './cron.endpoints.js';
import { RunStore } from './run.store.js';
import { Scheduler } from './scheduler.js';
import { TaskStateStore } from './task-state.store.js';
import { TaskRegistry } from './task.registry.js';
import { TaskRunner } from './task.runner.js';

const providers = [CronTokenGuard, LockInterceptor, RunStore, Scheduler, TaskStateStore, TaskRegistry, TaskRunner];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class CronModule {}
