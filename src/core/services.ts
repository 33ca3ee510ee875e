import type { Type } from '@nestjs/common';
import { Clock } from './support/clock.js';
import { Shutdown } from './support/shutdown.js';
import { CoreMigrations } from './database/core-migrations.js';
import { DatabaseLoad } from './database/database-load.js';
import { DatabaseLifecycle } from './database/database.lifecycle.js';
import { Database } from './database/database.js';
import { NamedLocks } from './database/named-locks.js';
import { ReplicaMarkStore } from './database/replica-mark.store.js';
import { Replicas } from './database/replicas.js';
import { QueryCache } from './database/query-cache.js';
import { Transactions } from './database/transactions.js';
import { UnitOfWork } from './database/unit-of-work.js';
import { CronLockManager } from './locks/cron-lock.manager.js';
import { LockLayers } from './locks/lock-layers.js';
import { LockStore } from './locks/lock.store.js';
import { DeferredUpdates } from './deferred/deferred-updates.js';
import { NotificationStore } from './notifications/notification.store.js';
import { Notifications } from './notifications/notifications.js';
import { Webhook } from './notifications/webhook.js';
import { AuditStore } from './operation/audit.store.js';
import { Contract } from './operation/contract.js';
import { OperationInterceptor } from './operation/operation.interceptor.js';
import { Operations } from './operation/operations.js';
import { CronTokenGuard } from './cron/cron-token.guard.js';
import { CronLifecycle } from './cron/cron.lifecycle.js';
import { LockInterceptor } from './cron/lock.interceptor.js';
import { RunHistory } from './cron/run-history.js';
import { RunStore } from './cron/run.store.js';
import { ScheduledRuns } from './cron/scheduled-runs.js';
import { Scheduler } from './cron/scheduler.js';
import { StockRegistry } from './cron/stock-registry.js';
import { TaskGuards } from './cron/task-guards.js';
import { TaskStateStore } from './cron/task-state.store.js';
import { TaskPerformer } from './cron/task.performer.js';
import { TaskRegistry } from './cron/task.registry.js';
import { TaskRunner } from './cron/task.runner.js';
import { TimeClaimStore } from './cron/time-claim.store.js';
import { Batches } from './batches/batches.js';
import { CronFailureManager } from './batches/cron-failure.manager.js';
import { FailureStore } from './batches/failure.store.js';
import { ItemRows } from './batches/item-rows.js';
import { JobFailures } from './jobs/job-failures.js';
import { JobQueueGroup } from './jobs/job-queue-group.js';
import { JobViews } from './jobs/job-views.js';
import { JobStores } from './jobs/job-stores.js';
import { JobPerformer } from './jobs/job.performer.js';
import { JobRegistry } from './jobs/job.registry.js';
import { JobRunner } from './jobs/job.runner.js';
import { JobWriter } from './jobs/job.writer.js';
import { JobsLifecycle } from './jobs/jobs.lifecycle.js';
import { LazyJobs } from './jobs/lazy-jobs.js';
import { HeldClaims } from './jobs/mysql/held-claims.js';
import { JobClaimStore } from './jobs/mysql/job-claim.store.js';
import { JobConnections } from './jobs/mysql/job-connections.js';
import { JobRootStore } from './jobs/mysql/job-root.store.js';
import { JobRowStore } from './jobs/mysql/job-row.store.js';
import { JobTypeStore } from './jobs/mysql/job-type.store.js';
import { LimitedClaim } from './jobs/mysql/limited-claim.js';
import { MysqlJobStore } from './jobs/mysql/mysql-job-store.js';
import { WorkerPresence } from './jobs/mysql/worker-presence.js';
import { WorkerReaper } from './jobs/mysql/worker-reaper.js';
import { WorkerStore } from './jobs/mysql/worker.store.js';
import { OutboxStore } from './jobs/redis/outbox.store.js';
import { RedisClaims } from './jobs/redis/redis-claims.js';
import { RedisJobStore } from './jobs/redis/redis-job-store.js';
import { RedisLink } from './jobs/redis/redis-link.js';
import { AdminGuard } from './admin/admin.guard.js';
import { OrlojHealth } from './admin/health.js';
import { HostGuard } from './admin/host-guard.js';
import { OverviewBoard } from './admin/boards/overview.board.js';
import { QueueBoard } from './admin/boards/queue.board.js';
import { TaskBoard } from './admin/boards/task.board.js';
import { AlarmStore } from './admin/monitor/alarm.store.js';
import { Alarms } from './admin/monitor/alarms.js';
import { Metrics } from './admin/monitor/metrics.js';
import { Monitor } from './admin/monitor/monitor.js';
import { QueueSampleStore } from './admin/monitor/queue-sample.store.js';
import { Throughput } from './admin/monitor/throughput.js';
import { OpenApi } from './admin/openapi/open-api.js';

/** Every service of the core, a line for each folder. */
export const SERVICES: Type[] = [
  [Clock, Shutdown],
  [CoreMigrations, DatabaseLoad, DatabaseLifecycle, Database, NamedLocks, QueryCache, Transactions, UnitOfWork],
  [ReplicaMarkStore, Replicas],
  [CronLockManager, LockLayers, LockStore],
  [DeferredUpdates],
  [NotificationStore, Notifications, Webhook],
  [AuditStore, Contract, OperationInterceptor, Operations],
  [
    CronTokenGuard,
    CronLifecycle,
    LockInterceptor,
    RunHistory,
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
  ],
  [Batches, CronFailureManager, FailureStore, ItemRows],
  [
    JobFailures,
    JobQueueGroup,
    JobViews,
    JobPerformer,
    JobRegistry,
    JobStores,
    JobRunner,
    JobWriter,
    JobsLifecycle,
    LazyJobs,
    HeldClaims,
    JobClaimStore,
    JobConnections,
    JobRootStore,
    JobRowStore,
    JobTypeStore,
    LimitedClaim,
    MysqlJobStore,
    WorkerPresence,
    WorkerReaper,
    WorkerStore,
  ],
  [OutboxStore, RedisClaims, RedisJobStore, RedisLink],
  [
    AdminGuard,
    OrlojHealth,
    HostGuard,
    OverviewBoard,
    QueueBoard,
    TaskBoard,
    AlarmStore,
    Alarms,
    Metrics,
    Monitor,
    QueueSampleStore,
    Throughput,
    OpenApi,
  ],
].flat();
