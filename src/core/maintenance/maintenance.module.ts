import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { AlarmStore } from './alarm.store.js';
import { Alarms } from './alarms.js';
import { AuditStore } from './audit.store.js';
import { OrlojHealth } from './health.js';
import { Metrics } from './metrics.js';
import { Monitor } from './monitor.js';
import { OverviewBoard } from './overview.board.js';
import { Pruning } from './pruning.js';
import { QueueSampleStore } from './queue-sample.store.js';
import { QueueBoard } from './queue.board.js';
import { TaskBoard } from './task.board.js';
import { Throughput } from './throughput.js';

const providers = [
  AuditStore,
  OrlojHealth,
  OverviewBoard,
  QueueBoard,
  TaskBoard,
  AlarmStore,
  Alarms,
  Metrics,
  Monitor,
  Pruning,
  QueueSampleStore,
  Throughput,
];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class MaintenanceModule {}
