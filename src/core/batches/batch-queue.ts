import type { FindOperator, ObjectLiteral } from 'typeorm';
import type { Duration } from '../runtime/duration.js';

export interface Selection {
  /** The condition to put on the item's id. */
  readonly notParked: FindOperator<never>;
  readonly take: number;
}

export interface BatchQueue<Item extends ObjectLiteral> {
  /** The queue's name in the ledger, such as `eshop.order.expire`. */
  readonly queue: string;
  /** Items to a batch. Default: 10. */
  readonly size?: number;
  /** No item starts after the run has taken this long. Default: `'4m'`. */
  readonly budget?: Duration;
  /** Finds due entities. It is also asked about each single item, once that item's row is locked. */
  select(selection: Selection): Promise<Item[]>;
  /** Runs in the item's own transaction. A throw is transient, unless it is a `PermanentError`. */
  handle(item: Item): unknown;
  /** Marks the item done without a result, after a `PermanentError`. */
  dismiss?(item: Item): unknown;
  /** Undoes `dismiss`, on the first run after a person has asked for a retry. */
  restore?(item: Item): unknown;
}

export interface BatchResult {
  processed: number;
  /** Items that will be tried again. */
  failed: number;
  /** Items that now wait for a person. */
  permanentErrors: number;
  /** Items that were no longer due when their turn came. */
  passedOver: number;
  /** Whether the budget ended before the items did. */
  outOfTime: boolean;
}
