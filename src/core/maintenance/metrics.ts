import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { FailureStore } from '../batches/failure.store.js';
import { RUN_STATUSES } from '../cron/run.store.js';
import { TaskRegistry } from '../cron/task.registry.js';
import { RUN_ENDED } from '../cron/task.runner.js';
import { JOB_STATES } from '../jobs/job.js';
import { NotificationStore } from '../notifications/notification.store.js';
import { Clock } from '../runtime/clock.js';
import { Events } from '../runtime/events.js';
import { OrlojHealth } from './health.js';
import { OverviewBoard } from './overview.board.js';
import { QueueBoard } from './queue.board.js';
import { TaskBoard } from './task.board.js';
import { Throughput } from './throughput.js';

type Reading = [labels: Record<string, string>, value: number | boolean];
type AddGauge = (name: string, help: string, readings: Reading[]) => void;

const LEDGER_STATES = ['failing', 'exhausted', 'permanent', 'restoring'] as const;

/** Prometheus metrics, in a registry apart from the host's. Counters are this process's, and gauges the cluster's. */
@Injectable()
export class Metrics implements OnApplicationBootstrap {
  private readonly runs = new Counter({
    name: 'orloj_task_runs_total',
    help: 'Runs that ended in this process.',
    labelNames: ['task', 'outcome'],
    registers: [],
  });
  private readonly durations = new Histogram({
    name: 'orloj_task_duration_seconds',
    help: 'How long the runs in this process took.',
    labelNames: ['task'],
    buckets: [0.01, 0.1, 1, 10, 60, 300, 1800, 7200],
    registers: [],
  });

  constructor(
    private readonly registry: TaskRegistry,
    private readonly tasks: TaskBoard,
    private readonly queues: QueueBoard,
    private readonly overview: OverviewBoard,
    private readonly ledger: FailureStore,
    private readonly notifications: NotificationStore,
    private readonly throughput: Throughput,
    private readonly health: OrlojHealth,
    private readonly clock: Clock,
    events: Events,
  ) {
    events.on(RUN_ENDED, ({ task, status, milliseconds }) => {
      this.runs.inc({ task, outcome: status });
      if (milliseconds !== undefined) this.durations.observe({ task }, milliseconds / 1000);
    });
  }

  // `increase()` misses the first event of a series that does not start at zero.
  onApplicationBootstrap(): void {
    for (const { name: task } of this.registry.all()) {
      for (const outcome of RUN_STATUSES) if (outcome !== 'running') this.runs.inc({ task, outcome }, 0);
    }
  }

  async render(): Promise<string> {
    const page = new Registry();
    page.registerMetric(this.runs);
    page.registerMetric(this.durations);
    const jobs = new Counter({
      name: 'orloj_job_runs_total',
      help: 'Attempts at jobs that ended in this process.',
      labelNames: ['type', 'outcome'],
      registers: [page],
    });
    for (const [type, outcomes] of this.throughput.totals) {
      for (const [outcome, count] of Object.entries(outcomes)) jobs.inc({ type, outcome }, count);
    }
    const add: AddGauge = (name, help, readings) => {
      const labelNames = Object.keys(readings[0]?.[0] ?? {});
      const gauge = new Gauge({ name: `orloj_${name}`, help, labelNames, registers: [page] });
      for (const [labels, value] of readings) gauge.set(labels, Number(value));
      if (readings.length === 0) page.removeSingleMetric(`orloj_${name}`);
    };
    await this.addTasks(add);
    await this.addQueues(add);
    await this.addRest(add);
    return page.metrics();
  }

  private async addTasks(add: AddGauge): Promise<void> {
    const tasks = await this.tasks.list();
    const since = (time: string): number => Math.max(0, this.clock.now().getTime() - Date.parse(time)) / 1000;
    add(
      'task_seconds_since_success',
      'Absent for a task that has never succeeded.',
      tasks.flatMap(({ name, lastSuccessAt }): Reading[] =>
        lastSuccessAt ? [[{ task: name }, since(lastSuccessAt)]] : [],
      ),
    );
    for (const wanted of ['overdue', 'paused']) {
      add(
        `task_${wanted}`,
        `1 while the task is ${wanted}.`,
        tasks.map(({ name, state }) => [{ task: name }, state === wanted]),
      );
    }
  }

  private async addQueues(add: AddGauge): Promise<void> {
    const queues = await this.queues.list();
    add(
      'queue_jobs',
      'Jobs by state. A count from 1000 up comes from the latest sample.',
      queues.flatMap(({ type, counts }) => JOB_STATES.map((state): Reading => [{ type, state }, counts[state].value])),
    );
    add(
      'queue_oldest_ready_seconds',
      'The wait of the oldest ready job.',
      queues.map(({ type, delayMs }) => [{ type }, delayMs / 1000]),
    );
    add(
      'queue_workers',
      'Live workers that serve the type.',
      queues.map(({ type, workers }) => [{ type }, workers]),
    );
    add(
      'queue_paused',
      '1 while the type is paused.',
      queues.map(({ type, paused }) => [{ type }, !!paused]),
    );
  }

  private async addRest(add: AddGauge): Promise<void> {
    const ledger = await this.ledger.summarize();
    const { locks } = await this.health.check();
    add(
      'parked_items',
      'Items in the failure ledger.',
      ledger.flatMap((row) => LEDGER_STATES.map((state): Reading => [{ queue: row.queue, state }, row[state]])),
    );
    add(
      'lock_layer_up',
      '1 while this layer of the locks works.',
      Object.entries(locks).map(([layer, state]) => [{ layer }, state === 'up']),
    );
    add('notifications_unread', 'Unread notifications, up to 1000.', [[{}, (await this.overview.unread()).value]]);
    add('webhook_deliveries', 'Notifications that the webhook has not taken.', [
      [{ state: 'pending' }, await this.notifications.countDeliveries('pending')],
      [{ state: 'failed' }, await this.notifications.countDeliveries('failed')],
    ]);
  }
}
