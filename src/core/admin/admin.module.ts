import { Module } from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { Settings } from '../options.js';
import { AdminGuard } from './admin.guard.js';
import { JobsController, QueuesController } from './api/jobs.controllers.js';
import { LedgerController } from './api/ledger.controller.js';
import { NotificationsController } from './api/notifications.controller.js';
import { OverviewBoard, StatusController } from './api/status.controller.js';
import { LocksController, RunsController, TasksController } from './api/tasks.controllers.js';
import { AuditInterceptor } from './audit.interceptor.js';
import { DashboardController } from './ui/dashboard.controller.js';

/** The core's own admin routes. */
@Module({
  imports: [DiscoveryModule],
  providers: [AdminGuard, AuditInterceptor, OverviewBoard],
  controllers: [
    StatusController,
    TasksController,
    RunsController,
    LocksController,
    LedgerController,
    QueuesController,
    JobsController,
    NotificationsController,
    DashboardController,
  ],
})
export class AdminModule {
  // `forRootAsync` has its options only once modules are being built. Nest maps routes after that, so an app without
  // `admin` can still be left with none, and keep those paths for itself.
  constructor(settings: Settings, modules: ModulesContainer) {
    if (settings.admin) return;
    for (const module of modules.values()) if (module.metatype === AdminModule) module.controllers.clear();
  }
}
