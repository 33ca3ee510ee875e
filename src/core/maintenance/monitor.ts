import { Injectable } from '@nestjs/common';
import type { QueueView } from '../admin/api.types.js';
import { JOB_STATES, type JobCounts } from '../jobs/job-store.js';
import { JobRootStore } from '../jobs/mysql/job-root.store.js';
import { NotificationStore } from '../notifications/notification.store.js';
import { Settings } from '../options.js';
import { toMilliseconds } from '../runtime/duration.js';
import { Repeater } from '../runtime/timers.js';
import { Alarms } from './alarms.js';
import { AuditStore } from './audit.store.js';
import { QueueSampleStore, type Sample } from './queue-sample.store.js';
import { QueueBoard } from './queue.board.js';

const STEP_EVERY = 30_000;
const STEPS_TO_A_PRUNING = 60;
const KEEP_SAMPLES = toMilliseconds('8d');
const KEEP_AUDIT = toMilliseconds('400d');

/** Watches tasks and queues on its own timer, so that it also notices schedules and workers that are off. */
@Injectable()
export class Monitor {
  private repeaters: Repeater[] = [];
  private samplesTaken = 0;

  constructor(
    private readonly alarms: Alarms,
    private readonly queues: QueueBoard,
    private readonly samples: QueueSampleStore,
    private readonly audit: AuditStore,
    private readonly notifications: NotificationStore,
    private readonly roots: JobRootStore,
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
    const queues = await this.queues.list('exact');
    await this.alarms.checkQueues(queues);
    await this.samples.save(minute, queues.flatMap(sampleOf));
    if (this.samplesTaken++ % STEPS_TO_A_PRUNING === 0) await this.prune();
  }

  private async prune(): Promise<void> {
    const { keepHistory } = this.settings;
    await this.samples.removeOlderThan(KEEP_SAMPLES);
    await this.audit.removeOlderThan(Math.max(KEEP_AUDIT, keepHistory));
    await this.notifications.removeReadBefore(keepHistory);
    await this.roots.prune();
  }
}

/** An empty queue needs no row. */
function sampleOf({ type, counts, delayMs }: QueueView): Sample[] {
  const values = JOB_STATES.map((state) => [state, counts[state].value] as const);
  return values.some(([, value]) => value > 0)
    ? [{ type, counts: Object.fromEntries(values) as JobCounts, delayMs }]
    : [];
}
