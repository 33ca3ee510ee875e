import { Injectable, Logger } from '@nestjs/common';
import { CronLockManager } from '../locks/cron-lock.manager.js';
import { LockStore } from '../locks/lock.store.js';
import { Settings } from '../options.js';
import { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { Shutdown } from '../runtime/shutdown.js';
import type { RunReport } from './run-report.js';
import { type NewRun, type RecordedRun, type RunFilter, RunStore } from './run.store.js';

const PRUNE_EVERY = 3_600_000;

export interface EndedRun {
  readonly task: string;
  readonly status: RunReport['status'];
  /** Absent for a trigger that never reached the task's method. */
  readonly milliseconds?: number;
}

/** Records every run. A history that cannot be written is logged, and stops no task. */
@Injectable()
export class RunHistory {
  private readonly logger = new Logger('Cron');
  private readonly listeners = new Set<(run: EndedRun) => void>();
  private prunedAt = 0;

  constructor(
    private readonly store: RunStore,
    private readonly locks: CronLockManager,
    private readonly lockStore: LockStore,
    private readonly settings: Settings,
    private readonly shutdown: Shutdown,
    private readonly clock: Clock,
  ) {}

  /** Calls the listener for each run that ends in this process. */
  subscribe(listener: (run: EndedRun) => void): void {
    this.listeners.add(listener);
  }

  /** Records a trigger that never reached the task's method. */
  async record(run: NewRun, report: RunReport): Promise<RunReport> {
    this.announce({ task: run.task, status: report.status });
    await this.write(run, () => this.store.insert(run, report));
    return report;
  }

  async recordAround(run: NewRun, work: () => Promise<RunReport>): Promise<RunReport> {
    if (run.lockOwner) await this.write(run, () => this.markInterruptedUnder(run.lockName));
    const id = await this.write(run, () => this.store.insert(run));
    const startedAt = performance.now();
    const report = await work();
    this.announce({ task: run.task, status: report.status, milliseconds: performance.now() - startedAt });
    if (id === undefined) await this.write(run, () => this.store.insert(run, report));
    else await this.write(run, () => this.store.finish(id, report));
    this.pruneNowAndThen();
    return report;
  }

  async list(filter: RunFilter): Promise<RecordedRun[]> {
    await this.markInterrupted();
    return this.store.list(filter);
  }

  /** A run ends its record before it frees its lock, so a running one without a live lock was killed. */
  async markInterrupted(): Promise<void> {
    for (const { id, lockName, lockOwner } of await this.store.findRunning()) {
      const lock = await this.locks.inspect(lockName);
      const isAlive = lock ? lock.owner === lockOwner && lock.holderIs !== 'gone' : await this.locks.isLocked(lockName);
      if (!isAlive) await this.store.markInterrupted(id);
    }
  }

  private announce(run: EndedRun): void {
    for (const listener of this.listeners) listener(run);
  }

  /** The caller has the lock, so whatever else is recorded as running under it is not. */
  private async markInterruptedUnder(heldLock: string | undefined): Promise<void> {
    for (const { id, lockName } of await this.store.findRunning()) {
      if (lockName === heldLock) await this.store.markInterrupted(id);
    }
  }

  // Runs prune, and not a timer, so that a host whose tasks all run from a crontab's commands is pruned too.
  private pruneNowAndThen(): void {
    const now = this.clock.now().getTime();
    if (now - this.prunedAt < PRUNE_EVERY) return;
    this.prunedAt = now;
    const pruning = this.store
      .removeOlderThan(this.settings.keepHistory)
      .then(() => this.lockStore.removeLongExpired());
    this.shutdown.background('Pruning the run history', pruning);
  }

  private async write<T>({ task }: NewRun, statement: () => Promise<T>): Promise<T | undefined> {
    try {
      return await statement();
    } catch (error) {
      this.logger.error(`${task}: the run could not be recorded: ${messageOf(error)}`);
      return undefined;
    }
  }
}
