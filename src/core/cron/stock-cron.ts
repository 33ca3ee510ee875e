import { FixedOffsetZone, SystemZone } from 'luxon';
import type { MarkedMethod } from '../runtime/method-mark.js';
import type { CronActionOptions, Task } from './task.js';

const STOCK_CRON_OPTIONS = 'SCHEDULE_CRON_OPTIONS';

interface StockCronOptions {
  name?: string;
  readonly cronTime: unknown;
  readonly initialDelay?: number;
  readonly timeZone?: string;
  readonly utcOffset?: number;
  readonly disabled?: boolean;
}

const asDeclared = new WeakMap<StockCronOptions, StockCronOptions>();

/** Answers the options as they were declared, and gives `@nestjs/schedule` another answer to whether the cron is off. */
function setAside(live: StockCronOptions, isDisabled: () => boolean): StockCronOptions {
  const declared = asDeclared.get(live) ?? { ...live };
  asDeclared.set(live, declared);
  Object.defineProperty(live, 'disabled', { configurable: true, enumerable: false, get: isDisabled });
  return declared;
}

/** Stops the start of an app in which nothing takes the cron over, because it would fire on every instance. */
export function demandTakeOver(name: string, method: object): void {
  const live = stockCronOf(method);
  if (!live) return;
  setAside(live, () => {
    throw new Error(`@OncePerCluster('${name}') needs OrlojModule.forRoot() in the root module's imports.`);
  });
  // It would get a random name, by which its job could not be told from the others.
  live.name ||= `orloj:${name}`;
}

interface StockCron extends Pick<Task, 'stockName' | 'initialDelay'> {
  readonly timing: Pick<CronActionOptions, 'schedule' | 'timeZone'>;
}

/** Reads a method's stock `@Cron`, and keeps `@nestjs/schedule` from firing it too. That starts its jobs at bootstrap. */
export function takeOverStockCron({ current, decorated }: MarkedMethod<unknown>): StockCron {
  const live = stockCronOf(decorated);
  if (!live) throw new Error('@OncePerCluster needs a @Cron on the same method. Put the two next to each other.');
  if ((stockCronOf(current) ?? live) !== live)
    throw new Error('an override with a @Cron needs its own @OncePerCluster.');
  const { cronTime, timeZone, utcOffset, disabled, initialDelay } = setAside(live, () => true);
  if (typeof cronTime !== 'string') throw new Error('@OncePerCluster needs a cron expression, not a date.');
  const zone = utcOffset === undefined ? SystemZone.instance : FixedOffsetZone.instance(utcOffset);
  const timing = { schedule: disabled ? 'manual' : cronTime, timeZone: timeZone ?? zone.name };
  return { timing, stockName: live.name, initialDelay };
}

function stockCronOf(method: object): StockCronOptions | undefined {
  return Reflect.getMetadata(STOCK_CRON_OPTIONS, method) as StockCronOptions | undefined;
}
