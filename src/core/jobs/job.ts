import type { Transaction } from '../database/transactions/transaction.js';
import type { Duration } from '../runtime/duration.js';
import { Scoped } from '../runtime/scope.js';
import type { JobType } from './job-type.js';
import type { JobStep, StepContext, Stored } from './steps/step.js';

/** Jobs with one signature supersede each other: only those of the latest time do anything. */
export interface JobRoot {
  readonly signature: string;
  readonly time: Date;
}

/** A checked job, ready to store. Apart from a root it is plain JSON, so a process without its class can push it later. */
export interface NewJob {
  readonly type: string;
  readonly payload: string;
  readonly delay: number;
  /** In milliseconds since the epoch. */
  readonly runAt?: number;
  readonly priority: number;
  readonly tags?: readonly string[];
  readonly key?: string;
  readonly replace?: boolean;
  readonly orderKey?: string;
  readonly rateKey?: string;
  readonly groupId?: number;
  /** The job that pushes it. */
  readonly parentId?: number;
  /** For an `onFinish` job, its `GroupCounts` as JSON. */
  readonly finishedGroup?: string;
  readonly dedupeKey: string | null;
  readonly concurrencyKey: string | null;
  readonly root: JobRoot | undefined;
  /** False for a root taken over from the parent job, which is already on record. */
  readonly isRootNew: boolean;
  readonly pushedBy: string | null;
  /** What middleware has captured. */
  readonly context: string | null;
}

/** The states that a queue counts. */
export const JOB_STATES = ['ready', 'delayed', 'running', 'abandoned', 'cancelled'] as const;

export const ALL_STATES = [...JOB_STATES, 'done'] as const;

export type JobState = (typeof ALL_STATES)[number];

export type QueueState = (typeof JOB_STATES)[number];

export type JobCounts = Record<QueueState, number>;

/** How a group's members have ended. One that was discarded counts as cancelled. */
export interface GroupCounts {
  readonly id: number;
  readonly total: number;
  readonly done: number;
  readonly abandoned: number;
  readonly cancelled: number;
}

export interface JobProgress {
  readonly done: number;
  readonly total?: number;
  readonly message?: string;
}

export interface JobAttempt {
  /** `interrupted`: the database ended its transaction. `postponed`: it threw `RetryLater`. */
  readonly outcome: 'done' | 'failed' | 'interrupted' | 'postponed' | 'crashed';
  readonly startedAt: Date | null;
  readonly finishedAt: Date;
  /** The host and the process of an attempt that threw. */
  readonly instance: string | null;
  readonly error: string | null;
  readonly stack: string | null;
}

/** What has come of a done job. It has one of these at most. */
export interface JobConclusion {
  /** What its handler returned, as JSON has it. */
  readonly result?: unknown;
  /** Why what its handler returned was not kept. */
  readonly resultOmitted?: string;
  /** The identical job that ran in its place. */
  readonly mergedInto?: number;
  /** A later root had been pushed, so it did nothing. */
  readonly superseded?: true;
}

/** What keeps a delayed job waiting: the job before it in its line, its key's limit or rest, or its own handler. */
export type JobWait =
  | { readonly kind: 'job'; readonly jobId: number }
  | { readonly kind: 'limit'; readonly until: Date }
  | { readonly kind: 'sleep'; readonly step: string; readonly until: Date | null }
  | { readonly kind: 'event'; readonly step: string; readonly event: string; readonly until: Date | null };

/** A job as a person sees it. */
export interface StoredJob extends JobConclusion {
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
  /** When its last attempt that has ended began. */
  readonly startedAt: Date | null;
  /** When it was done, abandoned or cancelled. */
  readonly finishedAt: Date | null;
  /** Those that have ended, oldest first. Of those that did not succeed, the last 20 are kept. */
  readonly attempts: readonly JobAttempt[];
  readonly waitsFor: JobWait | null;
  readonly key: string | null;
  readonly tags: readonly string[];
  readonly groupId: number | null;
  /** The job that pushed it. A type that keeps no history has none. */
  readonly parentId?: number;
  /** It has been cancelled, and its handler has not stopped yet. */
  readonly isStopping?: true;
  /** Its steps, sleeps and waits so far. Lists leave them out. */
  readonly steps?: readonly JobStep[];
}

export interface JobFilter {
  readonly type: string;
  readonly state: JobState;
  /** Where the type's class says that its jobs are kept. Default: where its handler here says so. */
  readonly store?: JobType['store'];
}

/**
 * `before` narrows it to the jobs that had finished by then, and `asOf` to those that were in the state by then.
 * Redis knows neither. `except` leaves one job out.
 */
export type JobSelection =
  | { readonly id: number }
  | (JobFilter & { readonly before?: Date; readonly asOf?: Date })
  | { readonly type: string; readonly key: string; readonly except?: number }
  | { readonly groupId: number; readonly except?: number };

/** What a person can do to a job. None but `cancel` touches a running one. */
export type JobAction = 'retry' | 'discard' | 'cancel';

export interface JobPage {
  readonly limit: number;
  readonly offset: number;
}

export interface QueueSurvey {
  readonly counts: JobCounts;
  /** When the ready job that has waited longest became due. */
  readonly oldestReadyAt: Date | null;
  /** Set while Redis cannot be reached. The figures then leave out the jobs that are there. */
  readonly isPartial?: true;
}

/** A job as a worker gets it. */
export interface ClaimedJob {
  readonly id: number;
  /**
   * Large JSON waits as bytes, here and in `checkpoint`. V8 collects those early, where large texts would pile up until
   * the heap had grown to several times its size.
   */
  readonly payload: string | Buffer;
  readonly failures: number;
  /** How often in a row its process died while it was claimed. */
  readonly crashes: number;
  /** How often in a row the database ended its transaction, as a deadlock or a lost connection does. */
  interruptions: number;
  readonly checkpoint: string | Buffer | null;
  readonly root: JobRoot | undefined;
  readonly pushedBy: string | null;
  readonly context: string | null;
  readonly groupId?: number | null;
  readonly finishedGroup?: string | null;
}

/**
 * A crash cannot be pinned on one of the jobs that a process had claimed. So the first crashes count for all of them,
 * and those that have met this many are suspects: a worker runs one at a time, and only the running one is charged.
 */
export const SUSPECT_AFTER = 2;
export const MAX_CRASHES = 5;
/** So many interruptions in a row cost an attempt. */
export const MAX_INTERRUPTIONS = 5;

export function isSuspect({ crashes }: ClaimedJob): boolean {
  return crashes >= SUSPECT_AFTER;
}

/** What a handler is given beside its parameters. `State` is what it saves at a checkpoint. */
export interface JobRun<State = unknown> {
  /** Undefined while `jobs.defer` runs the handler without a stored job. */
  readonly id: number | undefined;
  /** Counted from 1. */
  readonly attempt: number;
  /** Aborts at the timeout, on cancellation, when the claim is lost, and when the grace period after SIGTERM ends. */
  readonly signal: AbortSignal;
  /** The group that the job is a member of. */
  readonly groupId: number | undefined;
  /** In an `onFinish` job, how the members of its group have ended. */
  readonly group: GroupCounts | undefined;
  /** What the last checkpoint of an earlier attempt saved. */
  readonly state: State | undefined;
  /** Checks the claim, commits the effects so far together with the state, and opens a new transaction. */
  checkpoint(state: State): Promise<void>;
  /**
   * Runs work once. Its database writes commit with its result, and every later run of the handler gets that result
   * without running it. No two steps, sleeps or waits of a job may have the same name.
   */
  step<T>(name: string, work: (context: StepContext) => T): Promise<Stored<Awaited<T>>>;
  /** Goes on after this time. The job holds no slot meanwhile, and its handler then runs again from the top. */
  sleep(name: string, duration: Duration): Promise<void>;
  /** Like `sleep`, until `jobs.sendEvent` sends the event. Answers its payload, or undefined at the timeout. */
  waitForEvent<T = unknown>(
    name: string,
    event: string,
    options: { timeout: Duration },
  ): Promise<Stored<T> | undefined>;
  waitForEvent<T = unknown>(name: string, event: string): Promise<Stored<T>>;
  /** Shows within a second, whatever becomes of the transaction. */
  progress(progress: JobProgress): void;
}

/** The running job, as the jobs that it pushes need it. */
export interface ParentJob {
  readonly id: number;
  readonly root: JobRoot | undefined;
  readonly groupId: number | undefined;
  transaction?: Transaction;
}

export const parentJob = new Scoped<ParentJob>();
