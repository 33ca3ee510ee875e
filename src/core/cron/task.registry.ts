import { Injectable, Logger, NotFoundException, type OnModuleInit } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { Settings } from '../options.js';
import { messageOf } from '../runtime/errors.js';
import type { MarkedMethod } from '../runtime/method-mark.js';
import { defineTask, type TaskDeclaration } from './define-task.js';
import { takeOverStockCron } from './stock-cron.js';
import { lockNameOf, type Task } from './task.js';
import { CRON_ACTION, type Decoration, ONCE_PER_CLUSTER, taskNameOf } from './task.metadata.js';

/** The app's tasks. A mistake in one stops the app from starting. */
@Injectable()
export class TaskRegistry implements OnModuleInit {
  private readonly byLockName = new Map<string, Task>();

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly settings: Settings,
  ) {}

  onModuleInit(): void {
    for (const found of CRON_ACTION.discover(this.discovery)) for (const it of found.values) this.addAction(found, it);
    for (const found of ONCE_PER_CLUSTER.discover(this.discovery)) {
      for (const it of found.values) this.addStockCron(found, it);
    }

    if (!this.settings.cron.token && !this.settings.foregroundOnly && this.all().some((task) => task.path)) {
      new Logger('Orloj').warn('The cron token is empty, so every request to /cron/… is refused with 403.');
    }
  }

  all(): Task[] {
    return [...this.byLockName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Takes a task's name or its path. */
  get(name: string): Task {
    const bare = name.replace(/^\/cron\//, '');
    const task = this.byLockName.get(lockNameOf(bare));
    if (task?.name === bare) return task;
    const hint = task ? `Did you mean '${task.name}'?` : '`cron list` shows them all.';
    throw new NotFoundException(`There is no task named '${name}'. ${hint}`);
  }

  withLock(lockName: string): Task | undefined {
    return this.byLockName.get(lockName);
  }

  private addAction(found: MarkedMethod<Decoration>, action: Decoration): void {
    const name = taskNameOf(found.owner.constructor, action);
    if (!name) throw new Error(`${found.label}: a @CronAction must be in a @CronController.`);
    const { options } = action;
    this.add(found, name, () => ({
      name,
      path: `/cron/${name}`,
      options: { ...options, timeZone: options?.timeZone ?? this.settings.cron.timeZone },
      invoke: (run) => found.call(run),
    }));
  }

  private addStockCron(found: MarkedMethod<Decoration>, { name, options }: Decoration): void {
    this.add(found, name, () => {
      if (found.values.length > 1) throw new Error('with two @OncePerCluster, each time would run twice. Keep one.');
      const { timing, ...stock } = takeOverStockCron(found);
      return { ...stock, name, options: { ...options, ...timing }, invoke: (run) => found.call(run) };
    });
  }

  private add({ isSingleton, label }: MarkedMethod<Decoration>, name: string, declare: () => TaskDeclaration): void {
    const lockName = lockNameOf(name);
    try {
      const twin = this.byLockName.get(lockName);
      if (twin) throw new Error(`the tasks '${twin.name}' and '${name}' would share this lock. Rename one.`);
      if (!isSingleton) throw new Error('it depends on a request-scoped provider, and a schedule has no request.');
      this.byLockName.set(lockName, defineTask(declare()));
    } catch (error) {
      throw new Error(`${lockName}: ${messageOf(error)} (task ${name}, in ${label})`, { cause: error });
    }
  }
}
