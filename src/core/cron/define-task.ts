import ms from 'ms';
import { DEFAULT_LOCK_TTL } from '../locks/cron-lock.manager.js';
import { toLockTtl } from '../locks/held-lock.js';
import { toMilliseconds, toTimeout } from '../runtime/duration.js';
import { messageOf } from '../runtime/errors.js';
import { assertKey } from '../runtime/validation.js';
import { Schedule } from './schedule.js';
import { parseParams } from './task-params.js';
import { type CronActionOptions, guardNameOf, lockNameOf, type Task } from './task.js';

export interface TaskDeclaration extends Pick<Task, 'stockName' | 'initialDelay'> {
  readonly name: string;
  readonly path?: string;
  /** Its `timeZone` already has the default in it. */
  readonly options: Partial<CronActionOptions>;
  readonly invoke: Task['invoke'];
}

/** Checks a task's options, and throws what is wrong with them. */
export function defineTask({ name, options, ...declared }: TaskDeclaration): Task {
  const { description, params, ttl = DEFAULT_LOCK_TTL, timeout, catchUp = 'once', failOpen = false } = options;
  if (!/^[\w./-]+$/.test(name)) throw new Error("a task's name takes letters, digits and . / _ - only.");
  if (catchUp !== 'once' && catchUp !== 'skip') throw new Error("catchUp must be 'once' or 'skip'.");
  const lockName = lockNameOf(name);
  assertKey("A task's name", `cron.${name}`);
  const schedule = scheduleOf(options);
  if (schedule) assertRunsWithoutParams(params);
  return {
    ...declared,
    name,
    description,
    params,
    catchUp,
    failOpen,
    lockName,
    schedule,
    ttl: toLockTtl(ttl),
    timeout: timeout === undefined ? undefined : toTimeout(timeout),
    guard: guardOf(name, options, schedule),
  };
}

function scheduleOf({ schedule, timeZone = 'UTC' }: TaskDeclaration['options']): Schedule | undefined {
  if (!schedule) throw new Error("it has no schedule. Give a cron expression, or 'manual' for a task with no period.");
  return schedule === 'manual' ? undefined : new Schedule(schedule, timeZone);
}

function assertRunsWithoutParams(params: Task['params']): void {
  try {
    parseParams({ params }, {});
  } catch (cause) {
    const advice = "Give each a valid default or @IsOptional(), or set schedule: 'manual'.";
    throw new Error(`a schedule passes no parameters, so every run would fail. ${messageOf(cause)} ${advice}`, {
      cause,
    });
  }
}

function guardOf(name: string, { atMostEvery }: TaskDeclaration['options'], schedule?: Schedule): Task['guard'] {
  if (atMostEvery === undefined) return undefined;
  const period = toMilliseconds(atMostEvery);
  if (schedule?.periods().includes(period)) {
    throw new Error(
      `atMostEvery '${atMostEvery}' equals its schedule's period, so every second run would be skipped. ` +
        `Use '${fiveSixthsOf(period)}'.`,
    );
  }
  return { name: guardNameOf(name), period };
}

function fiveSixthsOf(period: number): string {
  const shorter = (period * 5) / 6;
  return ms(ms(ms(shorter) as ms.StringValue) < period ? shorter : period / 2);
}
