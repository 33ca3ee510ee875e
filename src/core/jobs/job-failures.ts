import { Injectable, Logger } from '@nestjs/common';
import { PartlyCommittedError } from '../database/transactions/transaction.errors.js';
import type { Transaction } from '../database/transactions/transaction.js';
import { Notifications } from '../notifications/notifications.js';
import { messageOf, PermanentError, shortMessageOf, stackOf } from '../runtime/errors.js';
import { currentOperation, type Operation } from '../runtime/operation.js';
import { ShutdownError } from '../runtime/shutdown.js';
import { type Claim, ClaimLostError, JobCancelledError, type JobOutcome, MAX_CRASHES, type Return } from './job.js';
import { Queues } from './queues.js';

export const JOB_TARGET = 'job';

/** Decides what becomes of a job that did not finish. */
@Injectable()
export class JobFailures {
  private readonly logger = new Logger('Jobs');

  constructor(
    private readonly notifications: Notifications,
    stores: Queues,
  ) {
    notifications.registerTarget(JOB_TARGET, async (ids) => {
      const existing: string[] = [];
      for (const id of ids) if (await stores.widest.find(Number(id))) existing.push(id);
      return existing;
    });
  }

  /** Fields that a newer release has added are kept, so a rolling deploy abandons nothing. */
  parse({ type, job }: Claim): object {
    try {
      return type.parse(job.payload, 'keep');
    } catch (error) {
      throw new PermanentError(`The stored parameters are no longer valid. ${messageOf(error)}`);
    }
  }

  settle(
    claim: Claim,
    error: unknown,
    transaction: Transaction | undefined,
    operation: Operation,
  ): Promise<JobOutcome> {
    const isDatabaseFault = !!transaction?.wasEndedByDatabase && !(error instanceof PartlyCommittedError);
    return currentOperation.run(operation, () => this.decide(claim, error, isDatabaseFault));
  }

  private async decide(claim: Claim, error: unknown, isDatabaseFault: boolean): Promise<JobOutcome> {
    const { type, job } = claim;
    const label = `${type.name} ${job.id}`;
    if (error instanceof ShutdownError) return claim.giveBack({ state: 'ready' }).then(() => 'returned');
    // A claim that failed its check and can still be given back was cancelled.
    if (error instanceof JobCancelledError || error instanceof ClaimLostError) {
      this.logger.warn(`${label}: ${error.message}`);
      return (await claim.giveBack({ state: 'ready' })) ? 'cancelled' : 'returned';
    }

    const message = shortMessageOf(error);
    if (isDatabaseFault && job.crashes < MAX_CRASHES - 1) {
      this.logger.warn(`${label} lost its transaction and goes back: ${message}`);
      const delay = 250 * 2 ** job.crashes * (1 + Math.random());
      await claim.giveBack({ state: 'delayed', delay, crashes: job.crashes + 1, error: message });
      return 'returned';
    }

    const failures = job.failures + 1;
    this.logger.error(`${label} failed, attempt ${failures} of ${type.attempts}: ${message}`, stackOf(error));
    const failure = { failures, crashes: 0, error: message };
    if (failures < type.attempts && !(error instanceof PermanentError)) {
      await claim.giveBack({ ...failure, state: 'delayed', delay: type.retryDelay(failures) });
      return 'failed';
    }
    await this.abandon(claim, { ...failure, state: 'abandoned' });
    return 'abandoned';
  }

  /** The notification commits with the abandonment, or follows it where the store cannot do that. */
  private async abandon(claim: Claim, how: Return): Promise<void> {
    const { type, job } = claim;
    const message = `Job ${job.id} (${type.name}) was abandoned. ${how.error}`;
    const notification = { type: 'JOB_ABANDONED', message, target: { type: JOB_TARGET, id: String(job.id) } };
    let publish: (() => void) | undefined;
    const wasHeld = await claim.giveBack(how, async (transaction) => {
      publish = await this.notifications.storeIn(transaction, notification);
    });
    if (!wasHeld) return;
    if (publish) return publish();
    await this.notifications
      .send(notification)
      .catch((fault: unknown) => this.logger.error(`${message} Its notification failed: ${messageOf(fault)}`));
  }
}
