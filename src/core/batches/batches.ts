import { Injectable, Logger } from '@nestjs/common';
import { Equal, type FindOperator, type ObjectLiteral } from 'typeorm';
import { UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import { MAX_FAILURES, toMilliseconds } from '../runtime/duration.js';
import { messageOf, PermanentError, stackOf } from '../runtime/errors.js';
import { currentOperation } from '../runtime/operation.js';
import { assertKey } from '../runtime/validation.js';
import type { BatchQueue, BatchResult } from './batch-queue.js';
import { BatchSelector, ConditionIgnoredError } from './batch-selector.js';
import { CronFailureManager } from './cron-failure.manager.js';
import { type Failure, FailureStore } from './failure.store.js';
import { type ItemRef, ItemRows } from './item-rows.js';

const MANY_PARKED = 1000;

type Verdict = Exclude<keyof BatchResult, 'outOfTime'>;

/** Works through a queue of due rows, each in its own transaction, and backs off from those that fail. */
@Injectable()
export class Batches {
  private readonly logger = new Logger('Batches');

  constructor(
    private readonly rows: ItemRows,
    private readonly failures: CronFailureManager,
    private readonly ledger: FailureStore,
    private readonly unitOfWork: UnitOfWork,
  ) {}

  /** Goes on until no item is due or the budget ends. When the operation's signal aborts, it throws its reason. */
  async process<Item extends ObjectLiteral>(queue: BatchQueue<Item>): Promise<BatchResult> {
    const { size = 10, budget = '4m' } = queue;
    assertKey("A queue's name", queue.queue);
    if (!Number.isInteger(size) || size < 1) throw new RangeError(`${queue.queue}: size must be 1 or more.`);
    const deadline = performance.now() + toMilliseconds(budget);
    const result = { processed: 0, failed: 0, permanentErrors: 0, passedOver: 0, outOfTime: false };
    const exhausted: Failure[] = [];
    const selector = await this.prepare(queue, size);
    try {
      for (let batch = await selector.next(); batch.length > 0; batch = await selector.next()) {
        for (const item of batch) {
          throwIfAborted();
          if (performance.now() > deadline) return { ...result, outOfTime: true };
          const verdict = await this.attempt(queue, item, exhausted);
          result[verdict]++;
          await this.unitOfWork.pause();
        }
      }
      return result;
    } finally {
      await this.failures.sendExhaustedNotification(queue.queue, exhausted);
    }
  }

  private async prepare<Item extends ObjectLiteral>(queue: BatchQueue<Item>, take: number): Promise<BatchSelector> {
    const parked = await this.failures.tolerate(queue.queue, async () => {
      await this.ledger.removeUntouched(queue.queue);
      await this.restoreRetried(queue);
      return this.ledger.findParkedIds(queue.queue, MANY_PARKED);
    });
    // A transaction keeps the read on the primary, where a replica would offer items that are already done.
    const select = (notParked: FindOperator<never>): Promise<ItemRef[]> =>
      this.unitOfWork.separately(() =>
        this.unitOfWork.inTransaction(async () =>
          (await queue.select({ notParked, take })).map((item) => this.rows.refOf(item)),
        ),
      );
    return new BatchSelector(select, parked && this.ledger.notParked(queue.queue), parked?.length === MANY_PARKED);
  }

  private async attempt<Item extends ObjectLiteral>(
    queue: BatchQueue<Item>,
    ref: ItemRef,
    exhausted: Failure[],
  ): Promise<Verdict> {
    try {
      const verdict = await this.rows.locked(ref, () => this.handleIfDue(queue, ref));
      // An item that is no longer due may be one that somebody else has just put on the list for a person.
      if (verdict === 'processed') await this.failures.recordSuccess(queue.queue, ref.id);
      return verdict;
    } catch (error) {
      // A lost lock, a shutdown or a mistake in `select` is no fault of the item's.
      throwIfAborted();
      if (error instanceof ConditionIgnoredError) throw error;
      this.logger.warn(`${queue.queue}: item ${ref.id} failed: ${messageOf(error)}`);
      if (error instanceof PermanentError && (await this.setAside(queue, ref, error))) return 'permanentErrors';
      const failure = await this.failures.recordFailure(queue.queue, ref.id, error);
      if (failure?.failures === MAX_FAILURES) exhausted.push(failure);
      return 'failed';
    }
  }

  private async handleIfDue<Item extends ObjectLiteral>(queue: BatchQueue<Item>, { id }: ItemRef): Promise<Verdict> {
    const [item] = await queue.select({ notParked: Equal(id) as FindOperator<never>, take: 1 });
    if (!item) return 'passedOver';
    if (this.rows.refOf(item).id !== id) throw new ConditionIgnoredError();
    await queue.handle(item);
    return 'processed';
  }

  // The list comes first: an item that was dismissed and is on no list would be lost unseen.
  private async setAside<Item extends ObjectLiteral>(
    queue: BatchQueue<Item>,
    ref: ItemRef,
    error: Error,
  ): Promise<boolean> {
    if (!(await this.failures.recordPermanentError(queue.queue, ref.id, error, ref.entity))) return false;
    await this.change<Item>(queue.queue, ref, (item) => queue.dismiss?.(item));
    return true;
  }

  private async restoreRetried<Item extends ObjectLiteral>(queue: BatchQueue<Item>): Promise<void> {
    const retried = await this.ledger.list({ queue: queue.queue, state: 'restoring' }, Number.MAX_SAFE_INTEGER);
    for (const { id, entity, itemId } of retried) {
      const isRestored =
        !entity || (await this.change<Item>(queue.queue, { entity, id: itemId }, (it) => queue.restore?.(it)));
      if (isRestored) await this.ledger.remove({ id });
    }
  }

  /** Answers whether the change went through. Its failure leaves the item on the list, and stops no other. */
  private async change<Item extends ObjectLiteral>(
    queue: string,
    ref: ItemRef,
    change: (item: Item) => unknown,
  ): Promise<boolean> {
    try {
      await this.rows.locked(ref, async () => {
        const item = await this.rows.load<Item>(ref);
        if (item) await change(item);
      });
      return true;
    } catch (error) {
      this.logger.error(
        `${queue}: item ${ref.id} could not be dismissed or restored: ${messageOf(error)}`,
        stackOf(error),
      );
      return false;
    }
  }
}

function throwIfAborted(): void {
  currentOperation.get()?.signal?.throwIfAborted();
}
