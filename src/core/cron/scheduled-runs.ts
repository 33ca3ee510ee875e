import { Injectable } from '@nestjs/common';
import { CronLockManager } from '../locks/cron-lock.manager.js';
import { RunStore } from './run.store.js';
import { type RunReport, skipReport } from './run-report.js';
import { TaskStateStore } from './task-state.store.js';
import type { Task } from './task.js';
import { TaskRunner } from './task.runner.js';
import { TimeClaimStore } from './time-claim.store.js';

const MISSED: RunReport = { ...skipReport('missed'), status: 'missed' };

/** Sees a claimed time through. Its claim stays open, to be made up, unless the time has had its turn. */
@Injectable()
export class ScheduledRuns {
  /** Claims that are done with, and that the database could not be told of. They must not be made up. */
  private readonly unclosed = new Set<() => Promise<unknown>>();

  constructor(
    private readonly runner: TaskRunner,
    private readonly claims: TimeClaimStore,
    private readonly states: TaskStateStore,
    private readonly locks: CronLockManager,
    private readonly history: RunStore,
  ) {}

  async runOnTime(task: Task, time: Date): Promise<void> {
    const { busy, message } = await this.run(task, time, 'schedule');
    const metLiveRun = busy && (busy.lock?.holderIs ?? 'alive') === 'alive';
    if (metLiveRun || message === 'paused') await this.close(task, time, false);
  }

  async makeUp(task: Task, time: Date): Promise<void> {
    // Either its own run is still going, or a dead holder's row has yet to expire.
    if (await this.locks.isLocked(task.lockName)) return;
    const state = await this.states.find(task.name);
    const hasSucceeded = (state?.lastSuccessAt && state.lastSuccessAt >= time) || (await this.hasEndedWell(task, time));
    if (hasSucceeded) await this.claims.close(task.name, time, true);
    else if (task.catchUp === 'once' && !state?.pausedAt) await this.run(task, time, 'catch-up');
    else if (await this.claims.close(task.name, time, true)) await this.recordMissed(task, time);
  }

  async recordMissed(task: Task, scheduledFor: Date): Promise<void> {
    await this.runner.record({ task: task.name, trigger: 'schedule', actor: 'system', scheduledFor }, MISSED);
  }

  async closeLeftovers(): Promise<void> {
    for (const close of this.unclosed) await close().then(() => this.unclosed.delete(close));
  }

  // A run's record comes before its task's last success, and its process may have died between the two.
  private async hasEndedWell(task: Task, time: Date): Promise<boolean> {
    const [latest] = await this.history.list({ task: task.name, status: 'ok', limit: 1 }).catch(() => []);
    return !!latest?.scheduledFor && latest.scheduledFor >= time;
  }

  // The claim is read and closed under the lock, so two instances that both mean to make it up run it once.
  private run(task: Task, time: Date, trigger: 'schedule' | 'catch-up'): Promise<RunReport> {
    const underLock = async (run: () => Promise<RunReport>): Promise<RunReport> => {
      if (!(await this.claims.isOpen(task.name, time))) return skipReport('already_made_up');
      const report = await run();
      if (report.status !== 'interrupted') await this.close(task, time, task.catchUp === 'once');
      return report;
    };
    return this.runner.run(task, { trigger, actor: 'system', scheduledFor: time, underLock });
  }

  private async close(task: Task, time: Date, andEarlier: boolean): Promise<void> {
    const close = (): Promise<boolean> => this.claims.close(task.name, time, andEarlier);
    await close()
      .catch(close)
      .catch(() => this.unclosed.add(close));
  }
}
