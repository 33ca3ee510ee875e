import { Injectable } from '@nestjs/common';
import type { Sql } from '../database/sql.js';
import { fenced } from '../database/transactions/surroundings.js';
import { PartlyCommittedError } from '../database/transactions/transaction.errors.js';
import type { Transaction, TransactionOptions } from '../database/transactions/transaction.js';
import { Transactions } from '../database/transactions/transactions.js';
import { IdentityMap } from '../database/unit-of-work/identity-map.js';
import { UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import { Operations } from '../operations/operations.js';
import { BoundedLogger } from '../runtime/bounded-logger.js';
import { messageOf, PermanentError } from '../runtime/errors.js';
import { mayHideFields } from '../runtime/hiding-classes.js';
import { Middleware } from '../runtime/middleware.js';
import { currentOperation } from '../runtime/operation.js';
import { RunningWork } from '../runtime/running-work.js';
import type { Claim } from './claim.js';
import { Execution } from './execution.js';
import { conclusionOf, withoutSecrets } from './history/record.js';
import { JobRootStore } from './job-root.store.js';
import { ClaimedRun, type RunNeeds } from './job-run.js';
import { DONE, type JobEnding } from './job-ending.js';
import type { JobOutcome } from './job-runner.types.js';
import { isSuspect, MAX_CRASHES, parentJob } from './job.js';
import { JobRegistry } from './job.registry.js';
import { JobConnections } from './job-connections.js';
import { isBlameless, type Setback, Setbacks } from './setbacks.js';
import { StepRunner } from './steps/step.runner.js';

const SUPERSEDED = JSON.stringify({ superseded: true });

/** A claimed job's whole life, or a chunk's: `attempt` lists its steps. `Setbacks` takes over where one of them throws. */
@Injectable()
export class JobExecutor {
  private readonly logger = new BoundedLogger('Jobs');
  private readonly runNeeds: RunNeeds;

  constructor(
    private readonly registry: JobRegistry,
    private readonly roots: JobRootStore,
    private readonly connections: JobConnections,
    private readonly operations: Operations,
    private readonly unitOfWork: UnitOfWork,
    private readonly transactions: Transactions,
    private readonly steps: StepRunner,
    private readonly setbacks: Setbacks,
    private readonly middleware: Middleware,
    private readonly work: RunningWork,
  ) {
    this.runNeeds = { work, unitOfWork, transactions, steps, registry };
  }

  /** Runs the jobs as one operation, and ends their claims. Answers the outcome of each, and never throws. */
  async execute(claims: readonly Claim[]): Promise<JobOutcome[]> {
    const execution = new Execution(claims, this.work);
    const { claim, operation, revocation } = execution;
    const { settled } = await this.operations.perform(operation, {
      work: () => parentJob.run(execution, () => this.attempt(execution)),
    });
    this.work.end(execution.activity, revocation.overstay);
    if (settled.status === 'rejected') {
      const { reason } = settled as { reason: unknown };
      if (!execution.isSuccess && execution.transaction?.root.state !== 'kept') return this.recover(execution, reason);
      // Work that the handler did not await may fail the operation after the commit, when the job is done.
      const { name } = claim.type;
      this.logger.error(
        name,
        reason,
        `${name} ${claim.job.id} failed after its commit, and stays done: ${messageOf(reason)}`,
      );
    }
    const writing = claim.source.finish(claims, execution.endings);
    if (writing) await writing;
    return execution.endings.map(({ kind }) => kind as JobOutcome);
  }

  // Every job passes here, and under AsyncLocalStorage each await is costly. So a step's condition stands before it.
  private async attempt(execution: Execution): Promise<void> {
    const { claim, claims, revocation } = execution;
    const { type, job } = claim;
    if (job.crashes >= MAX_CRASHES) throw new PermanentError(`Its process died ${job.crashes} times while it ran.`);
    if (isSuspect(job)) await claim.source.chargeCrash(claim);
    if (job.root && (await this.roots.isSuperseded(job.root))) {
      execution.endings = claims.map(superseded);
      return;
    }
    const isChunk = !!this.registry.chunkOf(type);
    const params = isChunk ? claims.map(parseParams) : parseParams(claim);
    const run = new ClaimedRun(execution, this.runNeeds);
    const handle = async (transaction?: Transaction): Promise<void> => {
      execution.transaction = transaction;
      try {
        const result = await revocation.supervise(
          () => run.follow(this.registry.invoke(type, params, run)),
          type.timeout,
        );
        const { took } = execution;
        execution.endings = claims.map((it) => done(it, took, isChunk ? undefined : result));
      } catch (error) {
        if (revocation.reason) await transaction?.abort(error);
        throw error;
      }
      if (transaction && mayHaveUnsavedChanges(execution)) await transaction.whenQuiet(() => this.unitOfWork.flush());
      // Checked before the commit, in production too: a job with lost changes must not count as done.
      const breach = this.operations.findBreach(execution.operation, transaction);
      if (breach) throw breach;
    };
    const work = {
      kind: 'job',
      name: type.name,
      id: job.id,
      attempt: run.attempt,
      params,
      captured: job.context,
    } as const;
    await this.middleware.around(work, () => this.commitUnderClaims(execution, handle));
    execution.isSuccess = true;
  }

  /** Runs work in the job's transaction, if its type has one. No transaction in it commits once a claim is gone. */
  private commitUnderClaims(execution: Execution, work: (transaction?: Transaction) => Promise<void>): Promise<void> {
    const { claim, claims, revocation } = execution;
    const fence = async (sql: Sql, transaction: Transaction): Promise<void> => {
      revocation.throwIfRevoked();
      // The job's own transaction needs no read of the claim, since it ends by writing to it. Nor does a step's.
      if (transaction === execution.transaction || this.steps.selfFenced.has(transaction)) return;
      for (const each of claims) await claim.source.verify(each, sql);
    };
    if (!claim.type.transaction) return fenced(fence, work);
    const last: TransactionOptions['last'] = (sql) => claim.source.commitWith(claims, execution.endings, sql);
    // The reads between steps could share no snapshot anyway.
    const readsAlone = this.steps.typesWithSteps.has(claim.type);
    const gate = this.connections.gateFor(claim, revocation);
    return fenced(fence, () => this.transactions.run(work, { isImplicit: true, readsAlone, gate, last }));
  }

  /** A chunk that has failed is run again in halves, until each job that fails is alone. */
  private async recover(execution: Execution, thrown: unknown): Promise<JobOutcome[]> {
    const { claims, operation, transaction, revocation } = execution;
    const setback: Setback = {
      thrown,
      took: execution.took,
      wasEndedByDatabase: !!transaction?.wasEndedByDatabase,
      overstay: revocation.overstay,
    };
    // A call that has stored a part of its work, or that goes on and counts against a limit, is not made again now.
    const mayNotRepeat =
      thrown instanceof PartlyCommittedError || (!!setback.overstay && execution.claim.type.isLimited);
    if (claims.length === 1 || isBlameless(setback) || mayNotRepeat) {
      return currentOperation.run(operation, () => Promise.all(claims.map((it) => this.setbacks.settle(it, setback))));
    }
    for (const claim of claims) claim.isFinished = false;
    const half = Math.ceil(claims.length / 2);
    return [...(await this.execute(claims.slice(0, half))), ...(await this.execute(claims.slice(half)))];
  }
}

function done(claim: Claim, took: number, result: unknown): JobEnding {
  if (claim.type.keep === false) return DONE;
  return { kind: 'done', took, conclusion: conclusionOf(result), payload: wipedParams(claim) };
}

function superseded(claim: Claim): JobEnding {
  return { kind: 'superseded', conclusion: SUPERSEDED, payload: wipedParams(claim) };
}

function wipedParams({ type, job, mayHaveSecrets }: Claim): string | undefined {
  return mayHaveSecrets ? withoutSecrets(type, String(job.payload)) : undefined;
}

/** Fields that a newer release has added are kept, so a rolling deploy abandons nothing. */
function parseParams(claim: Claim): object {
  const { type, job } = claim;
  try {
    const params = type.parse(String(job.payload), 'keep');
    // Asked now, because the handler may change them.
    claim.mayHaveSecrets = type.keep !== false && mayHideFields(params);
    return params;
  } catch (error) {
    throw new PermanentError(`The stored parameters are no longer valid. ${messageOf(error)}`, { cause: error });
  }
}

/** Work that is still under way in the transaction may yet load and change an entity. */
function mayHaveUnsavedChanges({ operation, transaction }: Execution): boolean {
  return !!operation.peek(IdentityMap) || !transaction?.root.isFree;
}
