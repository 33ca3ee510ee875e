import type { Type } from '@nestjs/common';
import type { Sql } from '../database/sql.js';
import type { CallerTransaction } from '../database/transactions/surroundings.js';
import type { ConnectionGate } from '../database/transactions/transaction-connection.js';
import type { Transaction } from '../database/transactions/transaction.js';
import type { Duration } from '../runtime/duration.js';
import type { Revocation } from '../runtime/revocation.js';
import { Scoped } from '../runtime/scope.js';
import type { JobType } from './job-type.js';

/** Jobs with one signature supersede each other: only those of the latest time do anything. */
export interface JobRoot {
  readonly signature: string;
  readonly time: Date;
}

export interface NewJob {
  readonly type: JobType;
  readonly payload: string;
  readonly delay: number;
  readonly priority: number;
  readonly dedupeKey: string | null;
  readonly concurrencyKey: string | null;
  readonly root: JobRoot | undefined;
  /** False for a root taken over from the parent job, which is already on record. */
  readonly isRootNew: boolean;
  readonly pushedBy: string | null;
}

export const JOB_STATES = ['ready', 'delayed', 'running', 'abandoned', 'cancelled'] as const;

export type JobState = (typeof JOB_STATES)[number];

export type JobCounts = Record<JobState, number>;

export interface JobProgress {
  readonly done: number;
  readonly total?: number;
  readonly message?: string;
}

/** A job as a person sees it. */
export interface StoredJob {
  readonly id: number;
  readonly type: string;
  readonly state: JobState;
  readonly payload: string;
  readonly priority: number;
  readonly failures: number;
  readonly error: string | null;
  readonly progress: JobProgress | null;
  readonly pushedBy: string | null;
  readonly createdAt: Date;
  /** When it is due, or when it was abandoned or cancelled. */
  readonly runAt: Date;
}

/** A job as a worker gets it. */
export interface ClaimedJob {
  readonly id: number;
  readonly payload: string;
  readonly failures: number;
  /** How often in a row its process or its connection died while it was claimed. */
  readonly crashes: number;
  readonly checkpoint: string | null;
  readonly root: JobRoot | undefined;
  readonly pushedBy: string | null;
}

/** How a claimed job that is not done goes back to its store. */
export interface Return {
  readonly state: Exclude<JobState, 'running'>;
  readonly delay?: number;
  readonly failures?: number;
  readonly crashes?: number;
  readonly error?: string;
  /** It never got a slot, so it does not count against a rate limit. */
  readonly isUnstarted?: boolean;
}

export class ClaimLostError extends Error {
  override readonly name = 'ClaimLostError';

  constructor(id: number) {
    super(`Job ${id} was cancelled or has gone to another worker, so this run cannot commit.`);
  }
}

export class JobCancelledError extends Error {
  override readonly name = 'JobCancelledError';

  constructor(id: number) {
    super(`Job ${id} was cancelled.`);
  }
}

/** One worker's hold on one job. Methods that take a transaction throw `ClaimLostError` once the hold is gone. */
export interface Claim {
  readonly type: JobType;
  readonly job: ClaimedJob;
  /** The store revokes it when the job is cancelled or has gone to another worker. */
  readonly revocation: Revocation;
  readonly gate: ConnectionGate;
  verify(transaction: Sql): Promise<void>;
  /** Saves the state inside the transaction, where the store can. `checkpointCommitted` follows the commit. */
  saveCheckpoint(state: string, transaction: Sql): Promise<void>;
  checkpointCommitted?(state: string): Promise<void>;
  /** Ends the job inside its own transaction, where the store can. `complete` follows the commit. */
  completeIn(transaction: Sql): Promise<void>;
  /** Ends the job. The store may write this a moment later, together with others. */
  complete(): void;
  /** Counts a crash in advance. Any ending of the run takes it back. */
  chargeCrash(): Promise<void>;
  reportProgress(progress: JobProgress): void;
  /** Answers whether the job was still this worker's to return. A store that can commits `alongside` with the return. */
  giveBack(how: Return, alongside?: (transaction: Sql) => Promise<void>): Promise<boolean>;
}

export interface JobFilter {
  readonly type: string;
  readonly state: JobState;
}

export interface QueueSurvey {
  readonly counts: JobCounts;
  /** When the ready job that has waited longest became due. */
  readonly oldestReadyAt: Date | null;
}

/** Where the jobs of a type wait, and how a worker gets them. */
export interface QueueStore {
  /** Those of the types that may have a job to claim. */
  findReady(types: readonly JobType[]): Promise<JobType[]>;
  claim(type: JobType, limit: number, options: { throttle: boolean }): Promise<Claim[]>;
  /** Writes the completions that are still held back. */
  flush(): Promise<void>;

  /** The names of the types that have any job. */
  findTypes(): Promise<string[]>;
  count(filter: JobFilter): Promise<number>;
  /** A store may stop counting each state at `cap`, to stay quick with any number of jobs. */
  survey(type: string, cap?: number): Promise<QueueSurvey>;
  /** In the order in which they would run. */
  list(filter: JobFilter, page: { limit: number; offset: number }): Promise<StoredJob[]>;
  find(id: number): Promise<StoredJob | undefined>;
  /** These three answer the number of jobs that they changed. None but `cancel` touches a running job. */
  retry(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number>;
  discard(jobs: JobFilter | { id: number }, transaction?: CallerTransaction): Promise<number>;
  cancel(id: number, transaction?: CallerTransaction): Promise<number>;
}

/** `returned` jobs went back, or to another worker, without losing an attempt. */
export type JobOutcome = 'done' | 'superseded' | 'failed' | 'abandoned' | 'cancelled' | 'returned';

export type JobAction = 'retry' | 'discard' | 'cancel';

/** What a handler is given beside its parameters. `State` is what it saves at a checkpoint. */
export interface JobRun<State = unknown> {
  /** Undefined while `jobs.defer` runs the handler without a stored job. */
  readonly id: number | undefined;
  /** Counted from 1. */
  readonly attempt: number;
  /** Aborts at the timeout, on cancellation, when the claim is lost, and when the grace period after SIGTERM ends. */
  readonly signal: AbortSignal;
  /** What the last checkpoint of an earlier attempt saved. */
  readonly state: State | undefined;
  /** Checks the claim, commits the effects so far together with the state, and opens a new transaction. */
  checkpoint(state: State): Promise<void>;
  /** Shows within a second, whatever becomes of the transaction. */
  progress(progress: JobProgress): void;
}

/** The running job, as the jobs that it pushes need it. */
export interface ParentJob {
  readonly id: number;
  readonly root: JobRoot | undefined;
  transaction?: Transaction;
}

export const parentJob = new Scoped<ParentJob>();

/**
 * A crash cannot be pinned on one of the jobs that a process had claimed. So the first crashes count for all of them,
 * and those that have met this many are suspects: a worker runs one at a time, and only the running one is charged.
 */
export const SUSPECT_AFTER = 2;
export const MAX_CRASHES = 5;

export function isSuspect({ crashes }: ClaimedJob): boolean {
  return crashes >= SUSPECT_AFTER;
}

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
