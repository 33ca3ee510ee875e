import { Global, Module } from '@nestjs/common';
import { Alarms } from './alarms.js';
import { AuditStore } from './audit.store.js';
import { OrlojHealth } from './health.js';
import { Metrics } from './metrics.js';
import { Monitor } from './monitor.js';
import { Pruning } from './pruning.js';
import { QueueSampleStore } from './queue-sample.store.js';
import { QueueBoard } from './queue.board.js';
import { TaskBoard } from './task.board.js';

const providers = [Alarms, AuditStore, Metrics, Monitor, OrlojHealth, Pruning, QueueBoard, QueueSampleStore, TaskBoard];

@Global()
@Module({ providers, exports: providers })
export class MaintenanceModule {}
