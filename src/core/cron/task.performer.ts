import { Injectable } from '@nestjs/common';
import { type Fence, fenced } from '../database/transactions/surroundings.js';
import type { HeldLock } from '../locks/held-lock.js';
import { type Ending, Operations } from '../operations/operations.js';
import { Operation, type OperationSource, type Outcome } from '../runtime/operation.js';
import { Revocation } from '../runtime/revocation.js';
import { Shutdown, ShutdownError } from '../runtime/shutdown.js';
import { onAbort } from '../runtime/timers.js';
import { type Answer, CronError } from './answer.js';
import { answerReport, errorReport, INTERRUPTED, type RunReport } from './run-report.js';

export interface Performance {
  readonly source: OperationSource;
  readonly actor: string;
  readonly lock: HeldLock | undefined;
  readonly timeout: number | undefined;
  /** Gets the signal through a function, because taking it is a promise to obey it. */
  readonly work: (takeSignal: () => AbortSignal) => unknown;
  readonly answerFor: (result: unknown) => Answer;
}

interface Returned {
  readonly value: unknown;
  readonly answer: Answer;
}

const OUTCOMES: Record<Answer['status'], Outcome> = { ok: 'success', skipped: 'unknown', error: 'failure' };

/** Runs work as an operation under a lock that is already held. */
@Injectable()
export class TaskPerformer {
  constructor(
    private readonly operations: Operations,
    private readonly shutdown: Shutdown,
  ) {}

  prepare(performance: Performance): { operationId: string; perform: () => Promise<RunReport> } {
    const revocation = new Revocation();
    const operation = new Operation({ source: performance.source, actor: performance.actor }, revocation);
    return { operationId: operation.id, perform: () => this.perform(performance, operation, revocation) };
  }

  private async perform(performance: Performance, operation: Operation, revocation: Revocation): Promise<RunReport> {
    const { lock, timeout, work, answerFor } = performance;
    if (lock) onAbort(lock.signal, () => revocation.revoke(lock.signal.reason as Error));
    const stopAwaitingShutdown = onAbort(this.shutdown.signal, () => revocation.askToStop(new ShutdownError()));
    const fence: Fence = async (sql) => {
      revocation.throwIfRevoked();
      await lock?.fence(sql);
    };
    const ending = await this.operations.perform<Returned>(operation, {
      work: async () => {
        const running = fenced(fence, () => revocation.supervise(() => work(() => revocation.signal), timeout));
        // A shutdown that begins during the deferred updates has interrupted nothing, and must not have the run repeated.
        const value = await running.finally(stopAwaitingShutdown);
        return { value, answer: answerFor(value) };
      },
      outcomeOf: ({ answer }) => OUTCOMES[answer.status],
    });
    return { ...reportOn(ending, revocation), operation };
  }
}

function reportOn({ settled, breach }: Ending<Returned>, revocation: Revocation): RunReport {
  if (settled.status === 'rejected') {
    if (settled.reason === revocation.reason) return errorReport(new CronError(revocation.reason?.message ?? ''));
    return revocation.mayHaveStopped ? INTERRUPTED : errorReport(settled.reason);
  }
  const { value, answer } = settled.value;
  const returned = { value };
  if (breach) return { status: 'error', message: breach.message, answer, returned };
  return { ...(revocation.mayHaveStopped && !revocation.reason ? INTERRUPTED : answerReport(answer)), returned };
}
