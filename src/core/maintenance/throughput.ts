import { Injectable } from '@nestjs/common';
import type { FinishedJob, JobOutcome } from '../jobs/job.js';
import { JobRunner } from '../jobs/job.runner.js';
import { CLOSING, Events } from '../runtime/events.js';
import { Repeater } from '../runtime/timers.js';
import { Pruning } from './pruning.js';
import { type Ended, QueueSampleStore } from './queue-sample.store.js';

const WRITE_EVERY = 5000;

/** Counts the jobs that end in this process, `jobs run` included, and writes the counts in one statement now and then. */
@Injectable()
export class Throughput {
  /** Since the process started, by type. */
  readonly totals = new Map<string, Partial<Record<JobOutcome, number>>>();
  private unwritten = new Map<string, Ended>();
  private writes?: Repeater;

  constructor(
    private readonly samples: QueueSampleStore,
    private readonly pruning: Pruning,
    runner: JobRunner,
    events: Events,
  ) {
    runner.subscribe((job) => this.count(job));
    events.on(CLOSING, async () => {
      await this.writes?.stop();
      await this.write();
    });
  }

  async write(): Promise<void> {
    const { unwritten } = this;
    if (unwritten.size === 0) return;
    this.unwritten = new Map();
    await this.samples.addEnded(unwritten);
    this.pruning.startIfDue();
  }

  private count({ type, outcome }: FinishedJob): void {
    let total = this.totals.get(type);
    if (!total) this.totals.set(type, (total = { done: 0, failed: 0, abandoned: 0 }));
    total[outcome] = (total[outcome] ?? 0) + 1;

    if (outcome === 'returned' || outcome === 'cancelled') return;
    let ended = this.unwritten.get(type);
    if (!ended) this.unwritten.set(type, (ended = { done: 0, failed: 0 }));
    ended[outcome === 'failed' || outcome === 'abandoned' ? 'failed' : 'done']++;
    this.writes ??= new Repeater('Counting ended jobs', WRITE_EVERY, () => this.write());
  }
}
