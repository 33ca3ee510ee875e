import { Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Monitor } from '../admin/monitor/monitor.js';
import { CronLifecycle } from '../cron/cron.lifecycle.js';
import { JobsLifecycle } from '../jobs/jobs.lifecycle.js';
import { Shutdown } from '../support/shutdown.js';

/** Starts background work after the host's last bootstrap hook, and sees it end before the host's first destroy hook. */
@Module({})
export class WorkWindowModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    private readonly cron: CronLifecycle,
    private readonly jobs: JobsLifecycle,
    private readonly monitor: Monitor,
    private readonly shutdown: Shutdown,
    modules: ModulesContainer,
  ) {
    // Nest starts modules from the farthest to the root, and stops them in reverse. This one is nearer than the root.
    for (const module of modules.values()) if (module.metatype === WorkWindowModule) module.distance = -1;
  }

  onApplicationBootstrap(): void {
    if (this.shutdown.started) return;
    this.cron.start();
    this.jobs.start();
    this.monitor.start();
  }

  async onModuleDestroy(): Promise<void> {
    this.shutdown.begin();
    await Promise.all([this.cron.stop(), this.monitor.stop()]);
    await this.shutdown.drain();
  }
}
