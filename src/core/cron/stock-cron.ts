import type { DiscoveryService } from '@nestjs/core';
import type { SchedulerRegistry } from '@nestjs/schedule';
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

/** What a task's stock `CronJob` acts on. */
export interface TaskControls {
  isFollowing(task: Task): boolean;
  follow(task: Task, isFollowed: boolean): void;
  runNow(task: Task): Promise<unknown>;
}

/**
 * Only the app may import ScheduleModule: a second import would fire each of its stock crons twice. The registry is
 * found by name, so that an app without stock crons never loads the package.
 */
export function findStockRegistry(discovery: DiscoveryService): SchedulerRegistry | undefined {
  const provider = discovery.getProviders().find(({ name }) => name === 'SchedulerRegistry');
  return provider?.instance as SchedulerRegistry | undefined;
}

/** Meets each task's job as `@nestjs/schedule` adds it to the registry, at bootstrap. */
export function redirectStockJobs(registry: SchedulerRegistry, tasks: () => Task[], controls: TaskControls): void {
  const addCronJob = registry.addCronJob.bind(registry);
  const taken = new Set<Task>();
  registry.addCronJob = (name, job) => {
    // A later job of the same name is one that the host has made, after deleting the first.
    const task = tasks().find((it) => it.stockName === name && !taken.has(it));
    if (task) {
      taken.add(task);
      redirect(job, task, controls);
    }
    addCronJob(name, job);
  };
}

/** The job's own timer would fire on every instance, so its controls act on the task or are refused. */
function redirect(job: object, task: Task, controls: TaskControls): void {
  const refuse = (call: string, advice: string): never => {
    throw new Error(`${call} cannot act on '${task.stockName}', which is the task ${task.name}. ${advice}`);
  };
  const isDisabled = 'With disabled: true it has no schedule. Remove that, and call stop() or pause the task.';
  const isActive = { get: () => !!task.schedule && controls.isFollowing(task) };
  // `running` is its name in cron 3.
  Object.defineProperties(job, { isActive, running: isActive });
  Object.assign(job, {
    start: () => (task.schedule ? controls.follow(task, true) : refuse('start()', isDisabled)),
    stop: () => controls.follow(task, false),
    setTime: () => refuse('setTime()', 'All instances must agree on its schedule, so change the @Cron.'),
    addCallback: () => refuse('addCallback()', 'Call that code from its method.'),
    fireOnTick: () => controls.runNow(task),
  });
}

/** Stops each stock cron, interval and timeout at the moment that `@nestjs/schedule` starts it. */
export function keepStill(registry: SchedulerRegistry): void {
  const addCronJob = registry.addCronJob.bind(registry);
  registry.addCronJob = (name, job) => {
    void job.stop();
    job.start = () => {};
    addCronJob(name, job);
  };
  for (const method of ['addInterval', 'addTimeout'] as const) {
    const add = registry[method].bind(registry);
    registry[method] = (name, timer) => {
      clearTimeout(timer as NodeJS.Timeout);
      add(name, timer);
    };
  }
}
