import { NotFoundException, Param, Query } from '@nestjs/common';
import { IsIn, IsOptional, IsString, MinLength } from 'class-validator';
import { RUN_STATUSES, RunStore } from '../../cron/run.store.js';
import { runView } from '../../maintenance/views.js';
import { AdminController } from '../admin-controller.decorator.js';
import type { Page, RunStatus, RunView } from '../api.types.js';
import { cursorOf, IdPath, pageOf, PageQuery } from './paging.js';
import { Look } from './route.decorators.js';

class RunQuery extends PageQuery {
  @MinLength(1)
  @IsString()
  @IsOptional()
  readonly task?: string;

  @IsIn(RUN_STATUSES)
  @IsOptional()
  readonly status?: RunStatus;
}

@AdminController('runs')
export class RunsController {
  constructor(private readonly store: RunStore) {}

  @Look('', 'Page<RunView>', 'The run history, newest first')
  async list(@Query() query: RunQuery): Promise<Page<RunView>> {
    const { task, status, limit } = query;
    const runs = await this.store.list({ task, status, before: cursorOf(query), limit: limit + 1 });
    return pageOf(runs.map(runView), limit, ({ id }) => id);
  }

  @Look(':id', 'RunView', 'One run')
  async one(@Param() { id }: IdPath): Promise<RunView> {
    await this.store.markInterrupted();
    const run = await this.store.find(id);
    if (!run) throw new NotFoundException(`There is no run ${id}.`);
    return runView(run);
  }
}
