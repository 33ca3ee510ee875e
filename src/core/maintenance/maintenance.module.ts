import { Module } from '@nestjs/common';
import { BatchesModule } from '../batches/batches.module.js';
import { CronModule } from '../cron/cron.module.js';
import { DatabaseModule } from '../database/database.module.js';
import { JobsModule } from '../jobs/jobs.module.js';
import { LocksModule } from '../locks/locks.module.js';
import { NotificationsModule } from '../notifications/notifications.module.js';
import { RuntimeModule } from '../runtime/runtime.module.js';
import { Alarms } from './alarms.js';
import { AuditStore } from './audit.store.js';
import { Metrics } from './metrics.js';
import { Monitor } from './monitor.js';
import { Pruning } from './pruning.js';
import { QueueSampleStore } from './queue-sample.store.js';
import { QueueBoard } from './queue.board.js';
import { TaskBoard } from './task.board.js';

const shared = [AuditStore, Metrics, Monitor, QueueBoard, QueueSampleStore, TaskBoard];

@Module({
  imports: [RuntimeModule, DatabaseModule, LocksModule, NotificationsModule, BatchesModule, CronModule, JobsModule],
  providers: [...shared, Alarms, Pruning],
  exports: shared,
})
export class MaintenanceModule {}
