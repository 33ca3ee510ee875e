import type { Sql } from '../database/sql.js';
import type { Transactions } from '../database/transactions/transactions.js';
import type { UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import type { Duration } from '../runtime/duration.js';
import { Postponement } from '../runtime/errors.js';
import type { RunningWork } from '../runtime/running-work.js';
import { RowClaim } from './claim.js';
import type { Execution } from './execution.js';
import { MAX_PAYLOAD_BYTES } from './job-type.js';
import type { GroupCounts, JobProgress, JobRun } from './job.js';
import type { JobRegistry } from './job.registry.js';
import { findJsonLoss } from './json-loss.js';
import { Flow } from './steps/flow.js';
import { type StepContext, StepError, type Stored } from './steps/step.js';
import type { StepRunner } from './steps/step.runner.js';

export interface RunNeeds {
  readonly registry: JobRegistry;
  readonly work: RunningWork;
  readonly unitOfWork: UnitOfWork;
  readonly transactions: Transactions;
  readonly steps: StepRunner;
}

/** What the handler of a claimed job is given. Its functions also work when taken out of it. */
export class ClaimedRun implements JobRun {
  readonly id: number;
  readonly attempt: number;
  readonly groupId: number | undefined;
  readonly group: GroupCounts | undefined;
  readonly state: unknown;
  /** Set once the handler has used a step. */
  private flow?: Flow;

  constructor(
    private readonly execution: Execution,
    private readonly needs: RunNeeds,
  ) {
    const { job } = execution.claim;
    this.id = job.id;
    this.attempt = job.failures + 1;
    this.groupId = execution.groupId;
    this.group = job.finishedGroup ? (JSON.parse(job.finishedGroup) as GroupCounts) : undefined;
    this.state = job.checkpoint === null ? undefined : JSON.parse(String(job.checkpoint));
    // V8 puts an arrow function that is assigned to a property among the old objects, and with it the whole run.
    this.progress = this.progress.bind(this);
    this.checkpoint = this.checkpoint.bind(this);
    this.step = this.step.bind(this);
    this.sleep = this.sleep.bind(this);
    this.waitForEvent = this.waitForEvent.bind(this);
  }

  get signal(): AbortSignal {
    return this.execution.revocation.signal;
  }

  progress({ done, total, message }: JobProgress): void {
    this.noteProgress();
    this.execution.claim.unsavedProgress = {
      done: Number(done),
      total: total && Number(total),
      message: message?.slice(0, 150),
    };
  }

  async checkpoint(state: unknown): Promise<void> {
    const { claim, transaction } = this.execution;
    const { unitOfWork, transactions } = this.needs;
    this.refuseInChunk();
    const loss = findJsonLoss(state ?? null);
    if (loss) throw new TypeError(`A checkpoint's state must be plain JSON, but ${loss}.`);
    const saved = JSON.stringify(state ?? null);
    if (Buffer.byteLength(saved) > MAX_PAYLOAD_BYTES) throw new RangeError("A checkpoint's state is limited to 1 MB.");
    if (this.flow) this.needs.steps.refuseIfNested('checkpoint', this.execution);
    const save = (sql: Sql): Promise<void> => claim.source.saveCheckpoint(claim, saved, sql);
    if (transaction) {
      await unitOfWork.flush();
      await transaction.checkpoint(save);
    } else {
      await unitOfWork.transaction(() => save(transactions.forCaller().sql));
    }
    await claim.source.checkpointCommitted?.(claim, saved);
    this.noteProgress();
  }

  step<T>(name: string, work: (context: StepContext) => T): Promise<Stored<Awaited<T>>> {
    return this.openFlow().step(name, work) as Promise<Stored<Awaited<T>>>;
  }

  sleep(name: string, duration: Duration): Promise<void> {
    return this.openFlow().sleep(name, duration) as Promise<void>;
  }

  waitForEvent<T>(name: string, event: string, options: { timeout?: Duration } = {}): Promise<Stored<T>> {
    return this.openFlow().waitForEvent(name, event, options) as Promise<Stored<T>>;
  }

  /** Answers as the handler does, once the steps that it has started have ended. */
  follow(handler: Promise<unknown>): Promise<unknown> {
    return handler.then(
      (value) => this.flow?.close({ status: 'fulfilled', value }).then(() => value) ?? value,
      async (reason: unknown) => {
        await this.flow?.close({ status: 'rejected', reason });
        throw reason;
      },
    );
  }

  private openFlow(): Flow {
    const { claim } = this.execution;
    this.refuseInChunk();
    if (claim.type.store === 'redis' || !(claim instanceof RowClaim)) {
      throw new StepError(`The Redis store has no steps. Keep ${claim.type.name} in MySQL.`);
    }
    this.needs.steps.typesWithSteps.add(claim.type);
    return (this.flow ??= new Flow(this.needs.steps, claim, this.execution, () => this.noteProgress()));
  }

  private refuseInChunk(): void {
    const { type } = this.execution.claim;
    if (!this.needs.registry.chunkOf(type)) return;
    throw new StepError(`${type.name} has a chunk handler, which commits all at once and has no steps or checkpoints.`);
  }

  private noteProgress(): void {
    this.needs.work.hearFrom(this.execution.activity);
  }
}

class NeedsStoredJob extends Postponement {}

/**
 * Runs a handler for `jobs.defer`. With no stored job there is nothing to resume: if the update fails, its job starts
 * from the beginning. A step would then run twice, so the first one ends the update, and the job is stored.
 */
export function runWithoutJob(handler: (run: JobRun) => Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const store = (): Promise<never> => new Promise(() => reject(new NeedsStoredJob('Its handler has steps.')));
    const run: JobRun = {
      id: undefined,
      attempt: 1,
      signal: new AbortController().signal,
      groupId: undefined,
      group: undefined,
      state: undefined,
      checkpoint: async () => {},
      progress: () => {},
      step: store,
      sleep: store,
      waitForEvent: store,
    };
    handler(run).then(() => resolve(), reject);
  });
}
