import { Injectable } from '@nestjs/common';
import type { FinishedJob, JobOutcome } from '../jobs/job.js';
import { JobRunner } from '../jobs/job.runner.js';
import { Settings } from '../options.js';
import { CLOSING, Events } from '../runtime/events.js';
import { Repeater } from '../runtime/timers.js';
import { Alarms } from './alarms.js';
import { Pruning } from './pruning.js';
import { type Ended, QueueSampleStore } from './queue-sample.store.js';
import { QueueBoard } from './queue.board.js';

const WATCH_EVERY = 30_000;
const WRITE_EVERY = 5000;

/**
 * Watches tasks and queues on its own timer, so that it also notices schedules and workers that are off. It counts the
 * jobs that end in this process, `jobs run` included, and writes the counts in one statement now and then.
 */
@Injectable()
export class Monitor {
  /** Since the process started, by type. */
  readonly jobTotals = new Map<string, Partial<Record<JobOutcome, number>>>();
  private unwritten = new Map<string, Ended>();
  private watches: Repeater[] = [];
  private writes?: Repeater;

  constructor(
    private readonly alarms: Alarms,
    private readonly queues: QueueBoard,
    private readonly samples: QueueSampleStore,
    private readonly pruning: Pruning,
    private readonly settings: Settings,
    runner: JobRunner,
    events: Events,
  ) {
    runner.subscribe((job) => this.count(job));
    events.on(CLOSING, async () => {
      await this.writes?.stop();
      await this.writeCounts();
    });
  }

  start(): void {
    if (this.settings.foregroundOnly) return;
    this.watches = [
      new Repeater('Watching the tasks', WATCH_EVERY, () => this.alarms.checkTasks()),
      new Repeater('Watching the queues', WATCH_EVERY, () => this.watchQueues()),
    ];
  }

  async stop(): Promise<void> {
    await Promise.all(this.watches.map((watch) => watch.stop()));
  }

  /** One instance does this in each minute. */
  async watchQueues(): Promise<void> {
    const minute = await this.samples.claimMinute();
    if (!minute) return;
    this.pruning.startIfDue();
    const queues = await this.queues.list('exact');
    await this.alarms.checkQueues(queues);
    await this.samples.save(minute, queues);
  }

  async writeCounts(): Promise<void> {
    const { unwritten } = this;
    if (unwritten.size === 0) return;
    this.unwritten = new Map();
    await this.samples.addEnded(unwritten);
    this.pruning.startIfDue();
  }

  private count({ type, outcome }: FinishedJob): void {
    let total = this.jobTotals.get(type);
    if (!total) this.jobTotals.set(type, (total = { done: 0, failed: 0, abandoned: 0 }));
    total[outcome] = (total[outcome] ?? 0) + 1;

    if (outcome === 'returned' || outcome === 'cancelled') return;
    let ended = this.unwritten.get(type);
    if (!ended) this.unwritten.set(type, (ended = { done: 0, failed: 0 }));
    ended[outcome === 'failed' || outcome === 'abandoned' ? 'failed' : 'done']++;
    this.writes ??= new Repeater('Counting ended jobs', WRITE_EVERY, () => this.writeCounts());
  }
}
