import { Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Settings } from '../options.js';
import { JobsController } from './api/jobs.controller.js';
import { LedgerController } from './api/ledger.controller.js';
import { LocksController } from './api/locks.controller.js';
import { NotificationsController } from './api/notifications.controller.js';
import { QueuesController } from './api/queues.controller.js';
import { RunsController } from './api/runs.controller.js';
import { StatusController } from './api/status.controller.js';
import { TasksController } from './api/tasks.controller.js';
import { DashboardController } from './ui/dashboard.controller.js';

/** The core's own admin routes. */
@Module({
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
export class AdminApiModule {
  // `forRootAsync` has its options only once modules are being built. Nest maps routes after that, so an app without
  // `admin` can still be left with none, and keep those paths for itself.
  constructor(settings: Settings, modules: ModulesContainer) {
    if (settings.admin) return;
    for (const module of modules.values()) if (module.metatype === AdminApiModule) module.controllers.clear();
  }
}
