import type { LockState } from '../locks/cron-lock.manager.js';
import { messageOf } from '../runtime/errors.js';
import type { Operation } from '../runtime/operation.js';
import { type Answer, CronError, skipped } from './answer.js';
import type { RunStatus } from './run.store.js';

/** How one trigger of a task ended. */
export interface RunReport {
  /** What the history keeps. */
  readonly status: Exclude<RunStatus, 'running'>;
  /** The reason for a skip, or the error. */
  readonly message?: string;
  /** What the caller is told. */
  readonly answer: Answer;
  /** The HTTP status of an error. */
  readonly code?: number;
  /** What the method returned, if it did. */
  readonly returned?: { readonly value: unknown };
  /** What it threw, unless that was a `CronError`. */
  readonly exception?: { readonly error: unknown };
  /** The operation that the method ran in, if it ran. */
  readonly operation?: Operation;
  /** Set when another run had the lock. */
  readonly busy?: { readonly lock: LockState | undefined };
}

export function skipReport(reason: string): RunReport {
  return { status: 'skipped', message: reason, answer: skipped(reason) };
}

export function errorReport(error: unknown): RunReport {
  const message = messageOf(error);
  const report = { status: 'error', message, answer: { status: 'error', message } } as const;
  if (!(error instanceof CronError)) return { ...report, exception: { error } };
  return { ...report, code: error.code >= 400 && error.code <= 599 ? error.code : 500 };
}

export function answerReport(answer: Answer): RunReport {
  const message = answer.status === 'ok' ? undefined : answer.status === 'error' ? answer.message : answer.reason;
  return { status: answer.status, message, answer };
}

export const INTERRUPTED: RunReport = { ...skipReport('interrupted'), status: 'interrupted' };

export const RAN_RECENTLY: RunReport = {
  ...skipReport('ran_recently'),
  answer: { status: 'ok', skipped: 'ran_recently' },
};
