import { Injectable } from '@nestjs/common';
import { newTicket } from '../locks/cron-lock.manager.js';
import { LockLayers } from '../locks/lock-layers.js';
import { keyOf, type Task } from './task.js';

/** `atMostEvery`. A guard is read and set under the task's lock, and only after a success, so no failure uses it up. */
@Injectable()
export class TaskGuards {
  constructor(private readonly layers: LockLayers) {}

  async holdsBack({ guard, name }: Task): Promise<boolean> {
    if (!guard) return false;
    return (await this.layers.attempt('table', () => this.layers.table.hasGuard([guard.name, keyOf(name)]))) === true;
  }

  async set({ guard }: Task, actor: string): Promise<void> {
    if (!guard) return;
    await this.layers.attempt('table', () => this.layers.table.setGuard(newTicket(guard.name, guard.period, actor)));
  }
}
