import { BadRequestException, Body, Query, Req } from '@nestjs/common';
import { IsObject, IsOptional, IsString } from 'class-validator';
import { throwIfBusy } from '../../cron/lock.interceptor.js';
import { TaskStateStore } from '../../cron/task-state.store.js';
import { TaskRegistry } from '../../cron/task.registry.js';
import { TaskRunner } from '../../cron/task.runner.js';
import { actorOf, type HttpRequest } from '../../http/request.js';
import { TaskBoard } from '../../maintenance/task.board.js';
import { shortMessageOf } from '../../runtime/errors.js';
import { AdminController } from '../admin-controller.decorator.js';
import type { RunNowAnswer, TaskView, Timeline } from '../api.types.js';
import { LimitQuery } from './paging.js';
import { Act, Look } from './route.decorators.js';

class NamedTask {
  @IsString()
  readonly task!: string;
}

class RunNow extends NamedTask {
  @IsObject()
  @IsOptional()
  readonly params?: Record<string, unknown>;
}

@AdminController('tasks')
export class TasksController {
  constructor(
    private readonly registry: TaskRegistry,
    private readonly board: TaskBoard,
    private readonly runner: TaskRunner,
    private readonly states: TaskStateStore,
  ) {}

  @Look('', 'TaskView[]', 'Every task, with its state')
  list(): Promise<TaskView[]> {
    return this.board.list();
  }

  @Look('one', 'TaskView', 'One task')
  one(@Query() { task }: NamedTask): Promise<TaskView> {
    return this.board.get(this.registry.get(task));
  }

  @Look('timelines', 'Timeline[]', "Each task's latest runs")
  timelines(@Query() { limit }: LimitQuery): Promise<Timeline[]> {
    return this.board.timelines(limit);
  }

  @Act('run', 'RunNowAnswer', 'Run a task now, and answer when it has ended')
  async run(@Body() { task: name, params }: RunNow, @Req() request: HttpRequest): Promise<RunNowAnswer> {
    const task = this.registry.get(name);
    if (!task.params && Object.keys(params ?? {}).length > 0) {
      throw new BadRequestException(`${task.name} takes no parameters.`);
    }
    const report = await this.runner.run(task, { trigger: 'admin', actor: actorOf(request), params });
    throwIfBusy(report, task.lockName);
    const { status, message, answer } = report;
    const { status: _status, ...result } = answer;
    return {
      status,
      message: message === undefined ? null : shortMessageOf(message),
      result: status === 'ok' ? result : null,
    };
  }

  @Act('pause', 'TaskView', 'Pause a task on every instance')
  async pause(@Body() { task: name }: NamedTask, @Req() request: HttpRequest): Promise<TaskView> {
    const task = this.registry.get(name);
    await this.states.addMissing([task.name]);
    await this.states.pause(task.name, actorOf(request));
    return this.board.get(task);
  }

  @Act('resume', 'TaskView', 'Resume a task')
  async resume(@Body() { task: name }: NamedTask): Promise<TaskView> {
    const task = this.registry.get(name);
    await this.states.resume(task.name);
    return this.board.get(task);
  }
}
