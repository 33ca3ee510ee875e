import { Injectable } from '@nestjs/common';
import { RESPONSE_SENT } from '../operations/operations.js';
import { Settings } from '../options.js';
import { Events } from '../runtime/events.js';
import { Shutdown } from '../runtime/shutdown.js';
import { JobRegistry } from './job.registry.js';
import { JobRunner } from './job.runner.js';

/** Starts the in-process worker or, where that is off, runs a few jobs after each request. */
@Injectable()
export class JobsLifecycle {
  /** Jobs that requests have paid for and that have not run yet. */
  private owed = 0;
  private isPaying = false;

  constructor(
    private readonly settings: Settings,
    private readonly registry: JobRegistry,
    private readonly runner: JobRunner,
    private readonly events: Events,
    private readonly shutdown: Shutdown,
  ) {}

  start(): void {
    const { worker, runRate } = this.settings.jobs;
    if (this.registry.types.length === 0) return;
    if (worker) this.shutdown.background('The worker', this.runner.serve());
    if (runRate > 0) this.events.on(RESPONSE_SENT, () => this.afterRequest(runRate));
  }

  private afterRequest(runRate: number): void {
    this.owed += Math.floor(runRate) + (Math.random() < runRate % 1 ? 1 : 0);
    if (this.owed > 0 && !this.isPaying) this.shutdown.background('Running jobs after a request', this.pay());
  }

  // One run at a time, so that a burst of requests cannot hand the whole pool to jobs.
  private async pay(): Promise<void> {
    this.isPaying = true;
    try {
      while (this.owed > 0) {
        const maxJobs = this.owed;
        this.owed = 0;
        await this.runner.run({ maxJobs });
      }
    } finally {
      this.isPaying = false;
    }
  }
}
