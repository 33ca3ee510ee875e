import { currentOperation } from '../support/operation.js';
import { Scoped } from '../support/scoped.js';
import type { Sql } from './sql.js';
import type { Transaction } from './transaction.js';

/** Runs inside a transaction just before its COMMIT, and throws if the work has lost its right to commit. */
export type Fence = (sql: Sql, transaction: Transaction) => Promise<void>;

/** Fences that stand for the rest of an operation, unless they are taken out. */
export class OperationFences extends Set<Fence> {}

export const scopedFences = new Scoped<readonly Fence[]>();

export function fenced<T>(fence: Fence, work: () => T): T {
  return scopedFences.run([...(scopedFences.get() ?? []), fence], work);
}

export function standingFences(): Fence[] {
  return [...(scopedFences.get() ?? []), ...(currentOperation.get()?.peek(OperationFences) ?? [])];
}
