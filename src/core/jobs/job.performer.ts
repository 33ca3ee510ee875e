import { Injectable } from '@nestjs/common';
import { fenced } from '../database/transactions/surroundings.js';
import type { Transaction } from '../database/transactions/transaction.js';
import { Transactions } from '../database/transactions/transactions.js';
import { IdentityMap } from '../database/unit-of-work/identity-map.js';
import { UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import { Operations } from '../operations/operations.js';
import { PermanentError } from '../runtime/errors.js';
import { Operation } from '../runtime/operation.js';
import { ClaimedRun } from './claimed-run.js';
import { JobFailures } from './job-failures.js';
import { type Claim, isSuspect, type JobOutcome, MAX_CRASHES, type ParentJob, parentJob } from './job.js';
import { JobRegistry } from './job.registry.js';
import { JobStore } from './job.store.js';

/** Runs one claimed job as an operation, and settles its claim. */
@Injectable()
export class JobPerformer {
  constructor(
    private readonly registry: JobRegistry,
    private readonly operations: Operations,
    private readonly unitOfWork: UnitOfWork,
    private readonly transactions: Transactions,
    private readonly roots: JobStore,
    private readonly failures: JobFailures,
  ) {}

  /** It never throws. */
  async perform(claim: Claim): Promise<JobOutcome> {
    const parent: ParentJob = { id: claim.job.id, root: claim.job.root };
    const operation = new Operation(
      { source: 'job', actor: 'system', parentId: claim.job.pushedBy ?? undefined },
      claim.revocation,
    );
    const { settled } = await this.operations.perform(operation, {
      work: () => parentJob.run(parent, () => this.attempt(claim, parent, operation)),
    });
    // Work that the handler did not await may fail the operation after the commit, when the job is done.
    if (settled.status === 'rejected' && parent.transaction?.root.state !== 'kept')
      return this.failures.settle(claim, settled.reason, parent.transaction, operation);
    claim.complete();
    return settled.status === 'fulfilled' ? settled.value : 'done';
  }

  private async attempt(claim: Claim, parent: ParentJob, operation: Operation): Promise<JobOutcome> {
    const { type, job, revocation } = claim;
    if (job.crashes >= MAX_CRASHES) throw new PermanentError(`Its process died ${job.crashes} times while it ran.`);
    if (isSuspect(job)) await claim.chargeCrash();
    if (job.root && (await this.roots.isSuperseded(job.root))) return 'superseded';

    const params = this.failures.parse(claim);
    const run = new ClaimedRun(claim, parent, this.unitOfWork, this.transactions);
    const handle = async (transaction?: Transaction): Promise<void> => {
      parent.transaction = transaction;
      try {
        await revocation.supervise(() => this.registry.invoke(type, params, run), type.timeout);
      } catch (error) {
        if (revocation.reason) await transaction?.abort(error);
        throw error;
      }
      if (transaction && (operation.peek(IdentityMap) || !transaction.root.isFree)) {
        await transaction.whenQuiet(() => this.unitOfWork.flush());
      }
      // Checked before the commit, in production too: a job with lost changes must not count as done.
      const breach = this.operations.findBreach(operation, transaction);
      if (breach) throw breach;
    };
    await fenced(run.fence, () =>
      type.transaction
        ? this.transactions.run(handle, { isImplicit: true, gate: claim.gate, last: (sql) => claim.completeIn(sql) })
        : handle(),
    );
    return 'done';
  }
}
