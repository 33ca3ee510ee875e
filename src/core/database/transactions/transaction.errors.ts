import { Logger } from '@nestjs/common';
import { messageOf, PermanentError, stackOf } from '../../runtime/errors.js';

/** Code that cannot mean inside a transaction what it means outside one. Nothing of it has reached the database. */
export class RefusedInTransactionError extends Error {
  override readonly name = 'RefusedInTransactionError';
}

export function neverInTransaction(): Error {
  return new RefusedInTransactionError(
    "A method with the propagation NEVER was called inside Orloj's transaction. " +
      'Call it in uow.outsideTransaction(), or give the job { transaction: false }.',
  );
}

/** A part of the work is stored although its transaction did not commit, so a retry would double that part. */
export class PartlyCommittedError extends PermanentError {
  override readonly name = 'PartlyCommittedError';
}

/** Work came after the rollback of the transaction that it was started in. */
export class TransactionEndedError extends Error {
  override readonly name = 'TransactionEndedError';

  constructor(cause: unknown) {
    super(
      `The transaction was rolled back (${messageOf(cause ?? 'its work had ended')}), so nothing more can run in it. ` +
        'Start work that must outlive it, such as a timer, inside uow.outsideTransaction().',
      { cause },
    );
    if (!process.listeners('unhandledRejection').includes(surviveRefusal)) {
      process.on('unhandledRejection', surviveRefusal);
    }
  }
}

/**
 * Work that nobody awaits has nobody to catch its refusal. It would not have failed without Orloj, so it must not end
 * the process. Any other rejection is handed back to Node.
 */
function surviveRefusal(reason: unknown): void {
  if (reason instanceof TransactionEndedError) {
    new Logger('Orloj').error(`Work that nobody awaited was refused. ${reason.message}`, stackOf(reason));
  } else if (process.listenerCount('unhandledRejection') === 1) {
    process.off('unhandledRejection', surviveRefusal);
    void Promise.reject(reason);
  }
}
