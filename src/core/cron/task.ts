import type { Type } from '@nestjs/common';
import { GUARD_PREFIX } from '../locks/lock-name.js';
import type { Duration } from '../runtime/duration.js';
import type { Schedule } from './schedule.js';

export type Trigger = 'http' | 'schedule' | 'catch-up' | 'cli' | 'admin';

/** What a task's method is called with. */
export interface CronRun<Params = undefined> {
  readonly params: Params;
  /** Aborts at SIGTERM, at the task's timeout and when its lock is lost. */
  readonly signal: AbortSignal;
  readonly trigger: Trigger;
  /** The scheduled time that this run stands for, if a schedule started it. */
  readonly scheduledFor: Date | undefined;
}

export interface TaskOptions {
  readonly description?: string;
  /** How long the lock outlives a process that dies. Default: `'300s'`. */
  readonly ttl?: Duration;
  /** Aborts a run that takes longer, and keeps its transactions from committing. */
  readonly timeout?: Duration;
  /** Keeps the task from running again this soon after a success. */
  readonly atMostEvery?: Duration;
  /** Whether a missed time is made up, or only recorded. Default: `'once'`. */
  readonly catchUp?: 'once' | 'skip';
  /** Runs without a lock when neither of its layers can be taken. */
  readonly failOpen?: boolean;
}

export interface CronActionOptions extends TaskOptions {
  /** A cron expression with five fields, or six with seconds. `'manual'` for a task with no period. */
  readonly schedule: string;
  readonly timeZone?: string;
  /** A class with class-validator's decorators. */
  readonly params?: Type<object>;
}

export interface Task {
  /** Such as `bazaar/advert/recount-prices`. */
  readonly name: string;
  /** Its route, before any global prefix. A stock `@Cron` method has none. */
  readonly path?: string;
  readonly description?: string;
  readonly schedule?: Schedule;
  readonly catchUp: 'once' | 'skip';
  readonly lockName: string;
  readonly ttl: number;
  readonly timeout?: number;
  readonly failOpen: boolean;
  readonly guard?: { readonly name: string; readonly period: number };
  /** A `@OncePerCluster` method's name in the `SchedulerRegistry`. */
  readonly stockName?: string;
  /** For this long after the start, the instance leaves the schedule alone. */
  readonly initialDelay?: number;
  readonly params?: Type<object>;
  invoke(run: CronRun<object | undefined>): unknown;
}

/** A guard of format version 1 is stored under this name alone. */
export function keyOf(taskName: string): string {
  return taskName.toLowerCase().replaceAll('-', '').replaceAll('/', '.');
}

export function guardNameOf(taskName: string): string {
  return GUARD_PREFIX + keyOf(taskName);
}

export function lockNameOf(taskName: string): string {
  return `cron.${keyOf(taskName)}`;
}
