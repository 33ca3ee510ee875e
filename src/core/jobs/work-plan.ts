import type { Type } from '@nestjs/common';
import type { Duration } from '../runtime/duration.js';
import type { JobOutcome } from './job-failures.js';

export interface RunJobsOptions {
  /** Default: every type that has a handler. */
  readonly types?: readonly (Type<object> | string)[];
  readonly maxJobs?: number;
  /** No job starts after this. Those that run are waited for. */
  readonly maxTime?: Duration;
  /** In bytes of resident memory. Whatever it says, a run stops when the heap is nearly full. */
  readonly maxMemory?: number;
  readonly concurrency?: number;
  /** False ignores the types' rate limits. Default: true. */
  readonly throttle?: boolean;
  /** Waits for new jobs, and through database outages, in place of stopping. */
  readonly wait?: boolean;
  readonly signal?: AbortSignal;
  readonly onJob?: (job: FinishedJob) => void;
}

export interface FinishedJob {
  readonly id: number;
  readonly type: string;
  readonly outcome: JobOutcome;
  readonly milliseconds: number;
}

/** `none-possible`: no type has a handler, or limits hold back every ready job. */
export type StopReason =
  | 'none-ready'
  | 'none-possible'
  | 'job-limit'
  | 'time-limit'
  | 'memory-limit'
  | 'read-only'
  | 'replica-lag-limit'
  | 'stopped';

export type RunSummary = { readonly reason: StopReason } & Record<JobOutcome, number>;
