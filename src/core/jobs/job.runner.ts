import { Injectable, Logger } from '@nestjs/common';
import { getHeapStatistics } from 'node:v8';
import { Database } from '../database/database.js';
import { DatabaseLoad } from '../database/replicas.js';
import { Settings } from '../options.js';
import { toMilliseconds } from '../runtime/duration.js';
import { messageOf, stackOf } from '../runtime/errors.js';
import { soonInCleanContext } from '../runtime/scope.js';
import { Shutdown } from '../runtime/shutdown.js';
import { onAbort } from '../runtime/timers.js';
import { JobSupply } from './job-supply.js';
import { JobType } from './job-type.js';
import type { FinishedJob, RunJobsOptions, RunSummary, StopReason } from './job.js';
import { JobPerformer } from './job.performer.js';
import { JobRegistry } from './job.registry.js';
import { JobWriter } from './job.writer.js';
import { WorkerPresence } from './presence.js';
import { Queues } from './queues.js';
import { Worker } from './worker.js';

/** Runs jobs: for the in-process worker, `jobs run`, the run rate and the host's own code. */
@Injectable()
export class JobRunner {
  private readonly listeners = new Set<(job: FinishedJob) => void>();

  constructor(
    private readonly registry: JobRegistry,
    private readonly stores: Queues,
    private readonly performer: JobPerformer,
    private readonly writer: JobWriter,
    private readonly presence: WorkerPresence,
    private readonly load: DatabaseLoad,
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly shutdown: Shutdown,
  ) {}

  /** Runs ready jobs until none is left or a limit is reached, and says which it was. */
  async run(options: RunJobsOptions = {}): Promise<RunSummary> {
    return this.work(options, limitsOf(options));
  }

  /** Calls the listener for each job that ends in this process. Answers the way to stop. */
  subscribe(listener: (job: FinishedJob) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** @internal Runs jobs until shutdown, whatever the memory. */
  serve(): Promise<RunSummary> {
    return this.work({ wait: true }, () => undefined);
  }

  private async work(options: RunJobsOptions, limitReached: () => StopReason | undefined): Promise<RunSummary> {
    const { maxJobs = Infinity, wait = false, throttle = true, concurrency = this.defaultConcurrency } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) throw new RangeError('concurrency must be 1 or more.');
    const names = options.types?.map((type) => (typeof type === 'string' ? type : JobType.of(type).name));
    const types = names?.map((name) => this.registry.get(name)) ?? this.registry.types;
    const counts = { done: 0, superseded: 0, failed: 0, abandoned: 0, cancelled: 0, returned: 0 };
    if (types.length === 0) return { reason: 'none-possible', ...counts };

    const onJob = (job: FinishedJob): void => {
      counts[job.outcome]++;
      if (options.onJob) tell(options.onJob, job);
      for (const listener of this.listeners) tell(listener, job);
    };
    const plan = {
      concurrency,
      maxJobs,
      wait,
      onJob,
      limitReached: () => (this.shutdown.started ? 'stopped' : limitReached()),
    };
    const worker = new Worker(plan, new JobSupply(types, this.stores, throttle), this.performer, this.load);
    const running = soonInCleanContext(() => this.presence.attend(types, () => this.attend(worker)));
    return { reason: await this.shutdown.waitFor(running), ...counts };
  }

  private async attend(worker: Worker): Promise<StopReason> {
    let grace: NodeJS.Timeout | undefined;
    const stopListening = this.writer.onPush((type) => worker.wake(type));
    const stopAwaitingShutdown = onAbort(this.shutdown.signal, () => {
      worker.wake();
      grace = setTimeout(() => worker.recall(), this.settings.jobs.shutdownGrace).unref();
    });
    try {
      return await worker.run();
    } finally {
      stopListening();
      stopAwaitingShutdown();
      clearTimeout(grace);
    }
  }

  private get defaultConcurrency(): number {
    return this.settings.jobs.concurrency ?? Math.max(1, Math.floor(this.database.poolSize / 2));
  }
}

/** Nobody awaits the end of a job, so a listener's failure would end the process. */
function tell(listener: (job: FinishedJob) => unknown, job: FinishedJob): void {
  try {
    const result = listener(job);
    if (result instanceof Promise) result.catch(logListenerFailure);
  } catch (error) {
    logListenerFailure(error);
  }
}

function logListenerFailure(error: unknown): void {
  new Logger('Jobs').error(`A job listener failed: ${messageOf(error)}`, stackOf(error));
}

const MEMORY_CHECK_EVERY = 100;

function limitsOf({ maxTime, maxMemory = Infinity, signal }: RunJobsOptions): () => StopReason | undefined {
  let checkedAt = performance.now();
  let isMemoryFull = false;
  const deadline = maxTime === undefined ? Infinity : checkedAt + toMilliseconds(maxTime);
  return () => {
    const now = performance.now();
    if (signal?.aborted) return 'stopped';
    if (now >= deadline) return 'time-limit';
    if (now - checkedAt > MEMORY_CHECK_EVERY) {
      checkedAt = now;
      const heap = getHeapStatistics();
      isMemoryFull ||= heap.used_heap_size > 0.9 * heap.heap_size_limit || process.memoryUsage.rss() > maxMemory;
    }
    return isMemoryFull ? 'memory-limit' : undefined;
  };
}
