import { ConflictException, NotFoundException, Param, Query } from '@nestjs/common';
import { IsIn, IsString } from 'class-validator';
import { JobQueueGroup } from '../../jobs/job-queue-group.js';
import { JOB_STATES, type JobAction, type StoredJob } from '../../jobs/job.js';
import { JobRegistry } from '../../jobs/job.registry.js';
import { Queues } from '../../jobs/queues.js';
import { AdminController } from '../admin-controller.decorator.js';
import type { Changed, JobDetail, JobStateName, Page } from '../api.types.js';
import { cursorOf, IdPath, pageOf, PageQuery } from './paging.js';
import { Act, Look } from './route.decorators.js';

const LONGEST_LISTED_PARAMS = 2000;

class JobQuery extends PageQuery {
  @IsString()
  readonly type!: string;

  @IsIn(JOB_STATES)
  readonly state!: JobStateName;
}

@AdminController('jobs')
export class JobsController {
  constructor(
    private readonly jobs: JobQueueGroup,
    private readonly queues: Queues,
    private readonly registry: JobRegistry,
  ) {}

  @Look('', 'Page<JobDetail>', "A type's jobs in one state, in the order of running")
  async list(@Query() query: JobQuery): Promise<Page<JobDetail>> {
    const { type, state, limit } = query;
    const offset = cursorOf(query) ?? 0;
    const jobs = await this.queues.list({ type, state }, { limit: limit + 1, offset });
    const details = jobs.map((job) => this.detailOf(job, job.payload.length > LONGEST_LISTED_PARAMS));
    return pageOf(details, limit, () => offset + limit);
  }

  @Look(':id', 'JobDetail', 'One job')
  async one(@Param() { id }: IdPath): Promise<JobDetail> {
    return this.detailOf(await this.find(id), false);
  }

  @Act(':id/retry', 'Changed', 'Make a delayed, abandoned or cancelled job ready')
  retry(@Param() { id }: IdPath): Promise<Changed> {
    return this.change(id, 'retry', 'retried');
  }

  @Act(':id/cancel', 'Changed', 'Keep a waiting job from running, or abort a running one')
  cancel(@Param() { id }: IdPath): Promise<Changed> {
    return this.change(id, 'cancel', 'cancelled');
  }

  @Act(':id/discard', 'Changed', 'Remove a job that is not running')
  discard(@Param() { id }: IdPath): Promise<Changed> {
    return this.change(id, 'discard', 'discarded');
  }

  private async change(id: number, action: JobAction, done: string): Promise<Changed> {
    const changed = await this.queues.change(action, { id: (await this.find(id)).id });
    if (changed > 0) return { changed };
    throw new ConflictException(`Job ${id} is ${(await this.find(id)).state}, so it cannot be ${done}.`);
  }

  private async find(id: number): Promise<StoredJob> {
    const job = await this.jobs.find(id);
    if (!job) throw new NotFoundException(`There is no job ${id}. A job that is done leaves no trace.`);
    return job;
  }

  private detailOf(job: StoredJob, paramsOmitted: boolean): JobDetail {
    const { payload: _payload, ...rest } = job;
    const params = paramsOmitted ? null : this.registry.viewOf(job).params;
    return { ...rest, params, paramsOmitted, createdAt: job.createdAt.toISOString(), runAt: job.runAt.toISOString() };
  }
}
