import type { LedgerRow, NotificationView, RunView, Time } from '../admin/api.types.js';
import type { Failure } from '../batches/failure.store.js';
import type { RecordedRun } from '../cron/run.store.js';
import type { StoredNotification } from '../notifications/notification.store.js';
import { MAX_FAILURES } from '../runtime/duration.js';

/** Counting stops here, so that no answer slows down as a table grows. */
export const COUNT_CAP = 1000;

export function timeOf(time: Date | number | null | undefined): Time | null {
  return time == null ? null : new Date(time).toISOString();
}

export function durationOf({ startedAt, finishedAt }: RecordedRun): number | null {
  return finishedAt && finishedAt.getTime() - startedAt.getTime();
}

export function runView(run: RecordedRun): RunView {
  return {
    ...run,
    scheduledFor: timeOf(run.scheduledFor),
    startedAt: run.startedAt.toISOString(),
    finishedAt: timeOf(run.finishedAt),
    durationMs: durationOf(run),
  };
}

export function ledgerRow(row: Failure): LedgerRow {
  return {
    ...row,
    state: row.state === 'failing' && row.failures >= MAX_FAILURES ? 'exhausted' : row.state,
    nextAttemptAt: row.state === 'permanent' ? null : timeOf(row.nextAttemptAt),
    createdAt: row.createdAt.toISOString(),
    updatedAt: row.updatedAt.toISOString(),
  };
}

export function notificationView(row: StoredNotification): NotificationView {
  const { id, type, message, targetType, targetId, webhookState: state } = row;
  return {
    id,
    type,
    message,
    target: targetType && targetId ? { type: targetType, id: targetId } : null,
    createdAt: row.createdAt.toISOString(),
    readAt: timeOf(row.readAt),
    webhook: state && { state, attempts: row.webhookAttempts, error: row.webhookError },
  };
}
