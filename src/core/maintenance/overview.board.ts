import { Injectable } from '@nestjs/common';
import type { Count, LedgerQueue, Overview } from '../admin/api.types.js';
import { FailureStore, type FailureSummary } from '../batches/failure.store.js';
import { NotificationStore } from '../notifications/notification.store.js';
import { Clock } from '../runtime/clock.js';
import { OrlojHealth } from './health.js';
import { LONG_WAIT, QueueBoard } from './queue.board.js';
import { TaskBoard } from './task.board.js';
import { COUNT_CAP, timeOf } from './views.js';

/** Answers "is anything wrong?". */
@Injectable()
export class OverviewBoard {
  constructor(
    private readonly tasks: TaskBoard,
    private readonly queues: QueueBoard,
    private readonly ledger: FailureStore,
    private readonly notifications: NotificationStore,
    private readonly health: OrlojHealth,
    private readonly clock: Clock,
  ) {}

  async get(): Promise<Overview> {
    const [health, tasks, queues, workers, summaries, unreadNotifications] = await Promise.all([
      this.health.check(),
      this.tasks.list(),
      this.queues.list(),
      this.queues.workers(),
      this.ledger.summarize(),
      this.unread(),
    ]);
    const ledger = summaries.map(ledgerQueue);
    const active = queues.filter(({ paused }) => !paused);
    const troubles = {
      overdueTasks: tasks.filter(({ state }) => state === 'overdue'),
      failingTasks: tasks.filter(({ state }) => state === 'failing'),
      exhausted: ledger.filter(({ exhausted }) => exhausted > 0),
      permanent: ledger
        .filter(({ permanent }) => permanent > 0)
        .sort((a, b) => String(a.oldestPermanentAt).localeCompare(String(b.oldestPermanentAt))),
      abandoned: queues.filter(({ counts }) => counts.abandoned.value > 0),
      delayed: active.filter(({ delayMs }) => delayMs > LONG_WAIT),
      unserved: active.filter(({ unserved }) => unserved),
    };
    return {
      now: this.clock.now().toISOString(),
      ok: health.status === 'ok' && Object.values(troubles).every((list) => list.length === 0),
      health,
      ...troubles,
      permanentByAge: byAge(summaries),
      queueDelayMs: Math.max(0, ...active.map(({ delayMs }) => delayMs)),
      unreadNotifications,
      totals: {
        tasks: tasks.length,
        pausedTasks: tasks.filter(({ paused }) => paused).length,
        pausedQueues: queues.length - active.length,
        readyJobs: sum(queues, ({ counts }) => counts.ready.value),
        workers: workers.filter(({ alive }) => alive).length,
      },
    };
  }

  async unread(): Promise<Count> {
    const value = await this.notifications.countUnread(COUNT_CAP);
    return { value, sampledAt: null, capped: value === COUNT_CAP };
  }
}

export function ledgerQueue(summary: FailureSummary): LedgerQueue {
  const { queue, failing, exhausted, permanent, restoring, oldestPermanentAt } = summary;
  return { queue, failing, exhausted, permanent, restoring, oldestPermanentAt: timeOf(oldestPermanentAt) };
}

function byAge(summaries: readonly FailureSummary[]): Overview['permanentByAge'] {
  return {
    underHour: sum(summaries, ({ lastHour }) => lastHour),
    underDay: sum(summaries, ({ lastDay, lastHour }) => lastDay - lastHour),
    underWeek: sum(summaries, ({ lastWeek, lastDay }) => lastWeek - lastDay),
    older: sum(summaries, ({ permanent, lastWeek }) => permanent - lastWeek),
  };
}

function sum<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
