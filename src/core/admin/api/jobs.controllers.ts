import { Body, ConflictException, NotFoundException, Param, Query, Req } from '@nestjs/common';
import { IsIn, IsString } from 'class-validator';
import { actorOf, type HttpRequest } from '../../http/request.js';
import { JobQueueGroup } from '../../jobs/job-queue-group.js';
import { JobTypeStore } from '../../jobs/job-type.store.js';
import { JOB_STATES, type JobAction, type StoredJob } from '../../jobs/job.js';
import { JobRegistry } from '../../jobs/job.registry.js';
import { Queues } from '../../jobs/queues.js';
import { QueueSampleStore } from '../../maintenance/queue-sample.store.js';
import { QueueBoard } from '../../maintenance/queue.board.js';
import { AdminController } from '../admin-controller.decorator.js';
import type { Changed, JobDetail, JobStateName, Page, QueueHistory, QueueView } from '../api.types.js';
import { Act, cursorOf, IdPath, Look, OptionalText, pageOf, PageQuery } from './core-route.js';

const LONGEST_LISTED_PARAMS = 2000;

const RANGES = {
  '1h': { minutes: 1, steps: 60 },
  '24h': { minutes: 15, steps: 96 },
  '7d': { minutes: 120, steps: 84 },
};

class HistoryQuery {
  @IsIn(Object.keys(RANGES))
  readonly range: keyof typeof RANGES = '1h';

  @OptionalText()
  readonly type?: string;
}

class NamedType {
  @IsString()
  readonly type!: string;
}

class TypeRetry extends NamedType {
  @IsIn(['delayed', 'abandoned', 'cancelled'])
  readonly state!: JobStateName;
}

class TypeDiscard extends NamedType {
  @IsIn(['ready', 'delayed', 'abandoned', 'cancelled'])
  readonly state!: JobStateName;
}

@AdminController('queues')
export class QueuesController {
  constructor(
    private readonly board: QueueBoard,
    private readonly samples: QueueSampleStore,
    private readonly queues: Queues,
    private readonly types: JobTypeStore,
  ) {}

  @Look('', 'QueueView[]', 'Every job type, with its counts and its delay')
  list(): Promise<QueueView[]> {
    return this.board.list();
  }

  @Look('history', 'QueueHistory', 'Depth and throughput over time')
  history(@Query() { range, type }: HistoryQuery): Promise<QueueHistory> {
    return this.samples.history(type, RANGES[range].minutes * 60_000, RANGES[range].steps);
  }

  @Act('pause', 'Changed', 'Stop every worker from starting jobs of a type')
  async pause(@Body() { type }: NamedType, @Req() request: HttpRequest): Promise<Changed> {
    if ((await this.find(type)).paused) return { changed: 0 };
    await this.types.pause(type, actorOf(request));
    return { changed: 1 };
  }

  @Act('resume', 'Changed', 'Resume a type')
  async resume(@Body() { type }: NamedType): Promise<Changed> {
    if (!(await this.find(type)).paused) return { changed: 0 };
    await this.types.resume(type);
    return { changed: 1 };
  }

  @Act('retry', 'Changed', "Make a type's jobs in one state ready")
  async retry(@Body() { type, state }: TypeRetry): Promise<Changed> {
    await this.find(type);
    return { changed: await this.queues.change('retry', { type, state }) };
  }

  @Act('discard', 'Changed', "Remove a type's jobs in one state")
  async discard(@Body() { type, state }: TypeDiscard): Promise<Changed> {
    await this.find(type);
    return { changed: await this.queues.change('discard', { type, state }) };
  }

  private async find(type: string): Promise<QueueView> {
    const queue = (await this.board.list()).find((candidate) => candidate.type === type);
    if (!queue) throw new NotFoundException(`There is no job type '${type}'.`);
    return queue;
  }
}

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
