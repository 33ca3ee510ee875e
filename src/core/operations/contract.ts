import { Injectable } from '@nestjs/common';
import type { Transaction } from '../database/transactions/transaction.js';
import { OpenTransactions } from '../database/transactions/transactions.js';
import { StartedByHand } from '../database/typeorm/host-transaction.js';
import { ContractError, UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import type { Operation } from '../runtime/operation.js';

/** An operation must end with its changes written and its transactions closed. */
@Injectable()
export class Contract {
  constructor(private readonly unitOfWork: UnitOfWork) {}

  /** The given transaction is allowed to be open. */
  findBreach(operation: Operation, except?: Transaction): ContractError | undefined {
    const unflushed = this.unitOfWork.unflushed();
    const own = operation.peek(OpenTransactions);
    const byHand = startedByHandIn(operation);
    const leftOpen = (own?.size ?? 0) > (except && own?.has(except) ? 1 : 0) || !!byHand?.size || !!byHand?.hasLeaked;
    if (!unflushed && !leftOpen) return undefined;
    const breaches = [unflushed, leftOpen && 'an open transaction, now rolled back'].filter(Boolean);
    return new ContractError(`The ${operation.origin.source} operation ended with ${breaches.join(', and ')}.`);
  }

  async rollBackWhatIsOpen(operation: Operation): Promise<void> {
    for (const own of operation.peek(OpenTransactions) ?? []) await own.abort(new Error('its operation had ended'));
    // The seam makes release() roll back first.
    for (const { runner } of startedByHandIn(operation) ?? []) await runner.release();
  }
}

/** In an ordinary request the host's transactions are its own business. */
function startedByHandIn(operation: Operation): StartedByHand | undefined {
  return operation.origin.source === 'request' ? undefined : operation.peek(StartedByHand);
}
