import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { CronTokenGuard } from './cron-token.guard.js';
import { CronLifecycle } from './cron.lifecycle.js';
import { LockInterceptor } from './lock.interceptor.js';
import { RunStore } from './run.store.js';
import { ScheduledRuns } from './scheduled-runs.js';
import { Scheduler } from './scheduler.js';
import { StockRegistry } from './stock-registry.js';
import { TaskGuards } from './task-guards.js';
import { TaskStateStore } from './task-state.store.js';
import { TaskPerformer } from './task.performer.js';
import { TaskRegistry } from './task.registry.js';
import { TaskRunner } from './task.runner.js';
import { TimeClaimStore } from './time-claim.store.js';

const providers = [
  CronTokenGuard,
  CronLifecycle,
  LockInterceptor,
  RunStore,
  ScheduledRuns,
  Scheduler,
  StockRegistry,
  TaskGuards,
  TaskStateStore,
  TaskPerformer,
  TaskRegistry,
  TaskRunner,
  TimeClaimStore,
];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class CronModule {}
