import { Injectable, Logger, type OnApplicationBootstrap } from '@nestjs/common';
import { Settings } from '../options.js';
import { messageOf } from '../runtime/errors.js';
import { Repeater } from '../runtime/timers.js';
import { Scheduler } from './scheduler.js';
import { StockRegistry } from './stock-registry.js';
import { TaskStateStore } from './task-state.store.js';
import { TaskRegistry } from './task.registry.js';

const STEP_EVERY = 200;

/** Starts and stops the schedules with the app. */
@Injectable()
export class CronLifecycle implements OnApplicationBootstrap {
  private steps?: Repeater;

  constructor(
    private readonly settings: Settings,
    private readonly tasks: TaskRegistry,
    private readonly states: TaskStateStore,
    private readonly scheduler: Scheduler,
    private readonly stock: StockRegistry,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    await this.registerTasks().catch((error: unknown) => {
      new Logger('Orloj').error(`The tasks could not be registered. Are migrations pending? ${messageOf(error)}`);
    });
  }

  registerTasks(): Promise<void> {
    return this.states.addMissing(this.tasks.all().map(({ name }) => name));
  }

  start(): void {
    if (!this.settings.cron.schedules) return;
    this.steps = new Repeater('The scheduler', STEP_EVERY, () => this.scheduler.step());
    this.steps.timer.ref();
    this.stock.registry?.addInterval('orloj.schedules', this.steps.timer);
  }

  async stop(): Promise<void> {
    await this.steps?.stop();
  }
}
