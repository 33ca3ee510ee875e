import { Injectable } from '@nestjs/common';
import type { QueueView } from '../admin/api.types.js';
import { JOB_STATES, type JobCounts } from '../jobs/job.js';
import { Settings } from '../options.js';
import { Repeater } from '../runtime/timers.js';
import { Alarms } from './alarms.js';
import { Pruning } from './pruning.js';
import { QueueSampleStore, type Sample } from './queue-sample.store.js';
import { QueueBoard } from './queue.board.js';

const STEP_EVERY = 30_000;

/** Watches tasks and queues on its own timer, so that it also notices schedules and workers that are off. */
@Injectable()
export class Monitor {
  private repeaters: Repeater[] = [];

  constructor(
    private readonly alarms: Alarms,
    private readonly queues: QueueBoard,
    private readonly samples: QueueSampleStore,
    private readonly pruning: Pruning,
    private readonly settings: Settings,
  ) {}

  start(): void {
    if (this.settings.foregroundOnly) return;
    this.repeaters = [
      new Repeater('Watching the tasks', STEP_EVERY, () => this.alarms.checkTasks()),
      new Repeater('Watching the queues', STEP_EVERY, () => this.watchQueues()),
    ];
  }

  async stop(): Promise<void> {
    await Promise.all(this.repeaters.map((repeater) => repeater.stop()));
  }

  /** One instance does this in each minute. */
  async watchQueues(): Promise<void> {
    const minute = await this.samples.claimMinute();
    if (!minute) return;
    this.pruning.startIfDue();
    const queues = await this.queues.list('exact');
    await this.alarms.checkQueues(queues);
    await this.samples.save(minute, queues.flatMap(sampleOf));
  }
}

/** An empty queue needs no row. */
function sampleOf({ type, counts, delayMs }: QueueView): Sample[] {
  const values = JOB_STATES.map((state) => [state, counts[state].value] as const);
  return values.some(([, value]) => value > 0)
    ? [{ type, counts: Object.fromEntries(values) as JobCounts, delayMs }]
    : [];
}
