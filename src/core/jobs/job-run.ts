import type { Transaction } from '../database/transactions/transaction.js';
import { Scoped } from '../runtime/scope.js';
import type { JobProgress, JobRoot } from './job-store.js';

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
