import { Injectable, type OnModuleInit } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import type { SchedulerRegistry } from '@nestjs/schedule';
import { Settings } from '../options.js';
import { Scheduler } from './scheduler.js';
import type { Task } from './task.js';
import { TaskRegistry } from './task.registry.js';
import { TaskRunner } from './task.runner.js';

type CronJob = ReturnType<SchedulerRegistry['getCronJob']>;

/** Orloj's hand in the `SchedulerRegistry` of `@nestjs/schedule`, to which the stock jobs are added at bootstrap. */
@Injectable()
export class StockRegistry implements OnModuleInit {
  constructor(
    private readonly settings: Settings,
    private readonly tasks: TaskRegistry,
    private readonly scheduler: Scheduler,
    private readonly runner: TaskRunner,
    private readonly discovery: DiscoveryService,
  ) {}

  /**
   * Only the app may import ScheduleModule: a second import would fire each of its stock crons twice. The registry is
   * found by name, so that an app without stock crons never loads the package.
   */
  get registry(): SchedulerRegistry | undefined {
    const provider = this.discovery.getProviders().find(({ name }) => name === 'SchedulerRegistry');
    return provider?.instance as SchedulerRegistry | undefined;
  }

  onModuleInit(): void {
    const { registry } = this;
    if (!registry) return;
    const addCronJob = registry.addCronJob.bind(registry);
    const taken = new Set<Task>();
    registry.addCronJob = (name, job) => {
      // A later job of the same name is one that the host has made, after deleting the first.
      const task = this.tasks.all().find((it) => it.stockName === name && !taken.has(it));
      if (task) {
        taken.add(task);
        this.redirect(job, task);
      }
      addCronJob(name, job);
    };
    if (this.settings.foregroundOnly) keepStill(registry);
  }

  /** The job's own timer would fire on every instance, so its controls act on the task or are refused. */
  private redirect(job: CronJob, task: Task): void {
    const { scheduler, runner } = this;
    const refuse = (call: string, advice: string): never => {
      throw new Error(`${call} cannot act on '${task.stockName}', which is the task ${task.name}. ${advice}`);
    };
    const isActive = { get: () => !!task.schedule && scheduler.isFollowing(task) };
    // `running` is its name in cron 3.
    Object.defineProperties(job, { isActive, running: isActive });
    Object.assign(job, {
      start: () =>
        task.schedule
          ? scheduler.follow(task)
          : refuse(
              'start()',
              'With disabled: true it has no schedule. Remove that, and call stop() or pause the task.',
            ),
      stop: () => scheduler.ignore(task),
      setTime: () => refuse('setTime()', 'All instances must agree on its schedule, so change the @Cron.'),
      addCallback: () => refuse('addCallback()', 'Call that code from its method.'),
      fireOnTick: () => runner.run(task, { trigger: 'cli', actor: 'system' }),
    });
  }
}

/** Stops each stock cron, interval and timeout at the moment that `@nestjs/schedule` starts it. */
function keepStill(registry: SchedulerRegistry): void {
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
