import { Injectable } from '@nestjs/common';
import { Clock } from '../runtime/clock.js';
import { Shutdown } from '../runtime/shutdown.js';
import type { Schedule } from './schedule.js';
import { ScheduledRuns } from './scheduled-runs.js';
import { TaskStateStore } from './task-state.store.js';
import type { Task } from './task.js';
import { TaskRegistry } from './task.registry.js';
import { TimeClaimStore } from './time-claim.store.js';

const REVIEW_EVERY = 3000;
/** A time that is claimed later than this counts as missed. */
const STILL_ON_TIME = 60_000;

interface Entry {
  readonly task: Task;
  readonly schedule: Schedule;
  next: number;
}

/**
 * Claims each task's scheduled times and starts their runs. Every step asks what is due by the database's clock, so a
 * late step, an outage or a skewed instance changes nothing.
 */
@Injectable()
export class Scheduler {
  private entries?: Entry[];
  /** What the host has said of a task through its stock `CronJob`: false for `stop()`, true for `start()`. */
  private readonly followed = new Map<Task, boolean>();
  private skew = 0;
  private startedAt = 0;
  private reviewedAt = 0;

  constructor(
    private readonly tasks: TaskRegistry,
    private readonly states: TaskStateStore,
    private readonly claims: TimeClaimStore,
    private readonly runs: ScheduledRuns,
    private readonly shutdown: Shutdown,
    private readonly clock: Clock,
  ) {}

  /** Answers the runs that it has started. Shutdown waits for them, and their failures are logged. */
  async step(): Promise<Promise<void>[]> {
    if (this.shutdown.started) return [];
    this.entries ??= await this.enrol();
    const started: Promise<void>[] = [];
    const start = (task: Task, run: Promise<void>): void => {
      this.shutdown.background(`The scheduled run of ${task.name}`, run);
      started.push(run);
    };
    for (const entry of this.entries) {
      if (entry.next > this.now) continue;
      if (this.isFollowing(entry.task)) await this.claimDue(entry, start);
      // The times of a stopped task pass. Those within an initial delay wait for its end.
      else if (this.followed.has(entry.task)) entry.next = entry.schedule.next(this.now);
    }
    if (Math.abs(this.now - this.reviewedAt) >= REVIEW_EVERY) await this.review(this.entries, start);
    return started;
  }

  follow(task: Task): void {
    this.followed.set(task, true);
  }

  /** Leaves the task's times to the other instances. */
  ignore(task: Task): void {
    this.followed.set(task, false);
  }

  isFollowing(task: Task): boolean {
    const sinceStart = this.entries ? this.now - this.startedAt : 0;
    return this.followed.get(task) ?? (!task.initialDelay || sinceStart >= task.initialDelay);
  }

  /** Has the next step enrol the tasks again, after a test has dropped their rows. */
  forget(): void {
    this.entries = undefined;
  }

  private get now(): number {
    return this.clock.now().getTime() + this.skew;
  }

  private async enrol(): Promise<Entry[]> {
    const entries = this.tasks
      .all()
      .flatMap((task) => (task.schedule ? { task, schedule: task.schedule, next: 0 } : []));
    await this.states.addMissing(entries.map(({ task }) => task.name));
    for (const { task, schedule } of entries) {
      await this.states.setSchedule(task.name, `${schedule.expression} ${schedule.timeZone}`);
    }
    await this.measureSkew();
    this.startedAt = this.now;
    return entries;
  }

  private async claimDue(entry: Entry, start: (task: Task, run: Promise<void>) => void): Promise<void> {
    const { task, schedule } = entry;
    const state = await this.states.find(task.name);
    if (!state) return this.states.addMissing([task.name]);
    const { now } = this;
    const previous = state.claimedFor.getTime();
    const time = schedule.latest(previous, now);
    const isClaimed = time !== undefined && (await this.claims.claim(task.name, new Date(time)));
    entry.next = schedule.next(now);
    if (!isClaimed) return;

    const isLate = time < this.startedAt - 1000 || now - time > STILL_ON_TIME;
    start(task, isLate ? this.runs.makeUp(task, new Date(time)) : this.runs.runOnTime(task, new Date(time)));
    const first = schedule.next(previous);
    if (!isLate && first < time && task.catchUp === 'skip') await this.runs.recordMissed(task, new Date(first));
  }

  private async review(entries: readonly Entry[], start: (task: Task, run: Promise<void>) => void): Promise<void> {
    if (entries.length === 0) return;
    await this.measureSkew();
    this.reviewedAt = this.now;
    await this.runs.closeLeftovers();
    for (const { task: name, time } of await this.claims.findLingering()) {
      const task = entries.find((entry) => entry.task.name === name)?.task;
      if (task && this.isFollowing(task)) start(task, this.runs.makeUp(task, time));
    }
  }

  // The answer's way back makes this instance a little late, and never early.
  private async measureSkew(): Promise<void> {
    const databaseTime = await this.states.databaseTime();
    this.skew = databaseTime.getTime() - this.clock.now().getTime();
  }
}
