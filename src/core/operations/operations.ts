import { Injectable, Logger } from '@nestjs/common';
import { IdentityMap } from '../database/unit-of-work/identity-map.js';
import { currentOperation, noteThrown, Operation, type OperationOrigin, type Outcome } from '../runtime/operation.js';
import { Shutdown } from '../runtime/shutdown.js';
import { Contract } from './contract.js';
import { DeferredUpdates } from './deferred-updates.js';

export interface Ending<T> {
  readonly outcome: Outcome;
  /** The work's own result, or its error. */
  readonly settled: PromiseSettledResult<T>;
  /** A broken contract that was logged and not thrown, as in production. */
  readonly breach?: Error;
}

export interface OperationPlan<T> {
  readonly work: () => T | Promise<T>;
  /** Default: every result is a success. */
  readonly outcomeOf?: (result: T) => Outcome;
}

function resultOf<T>({ settled }: Ending<T>): T {
  if (settled.status === 'rejected') throw settled.reason;
  return settled.value;
}

/** Gives work private state, a defined end and clean-up, as if it had a process of its own. */
@Injectable()
export class Operations {
  private readonly logger = new Logger('Orloj');
  private readonly afterResponses = new Set<Promise<void>>();

  constructor(
    private readonly contract: Contract,
    private readonly deferred: DeferredUpdates,
    private readonly shutdown: Shutdown,
  ) {}

  /** Aborts when the current task, `@Locked` route or job should stop. For code that several of them share. */
  get signal(): AbortSignal | undefined {
    return currentOperation.get()?.signal;
  }

  /** Runs work, checks that it left nothing unfinished, and then runs its deferred updates. */
  async run<T>(origin: OperationOrigin, work: () => T | Promise<T>): Promise<T> {
    return resultOf(await this.shutdown.waitFor(this.perform(new Operation(origin), { work })));
  }

  /** @internal Like `run`, but it reports how the work ended in place of throwing. */
  perform<T>(operation: Operation, plan: OperationPlan<T>): Promise<Ending<T>> {
    return currentOperation.runAlone(operation, () =>
      this.handle(operation, plan, (outcome) => this.finish(operation, outcome)),
    );
  }

  /** @internal Answers after the pre-send updates. The rest run once `sent` has resolved. */
  respond<T>(origin: OperationOrigin, work: () => Promise<T>, sent: () => Promise<void>): Promise<Ending<T>> {
    const operation = new Operation(origin);
    return currentOperation.runAlone(operation, () =>
      this.handle(operation, { work }, (outcome) => this.finishAround(sent, operation, outcome)),
    );
  }

  /** @internal Waits for what requests have left for after their responses. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.afterResponses);
  }

  // Every request and job passes here, and under AsyncLocalStorage each await is costly. None waits for nothing.
  private async handle<T>(
    operation: Operation,
    { work, outcomeOf }: OperationPlan<T>,
    runUpdates: (outcome: Outcome) => Promise<void>,
  ): Promise<Ending<T>> {
    let settled: PromiseSettledResult<T>;
    try {
      settled = { status: 'fulfilled', value: await work() };
    } catch (reason) {
      noteThrown(reason, operation);
      settled = { status: 'rejected', reason };
    }
    const breach = this.contract.findBreach(operation);
    if (breach) await this.contract.rollBackWhatIsOpen(operation);
    operation.peek(IdentityMap)?.clear();

    const ending = this.judge(settled, breach, outcomeOf);
    const rest = this.deferred.hasPending(operation) ? runUpdates(ending.outcome) : operation.end(ending.outcome);
    if (rest) await rest;
    return ending;
  }

  private judge<T>(settled: PromiseSettledResult<T>, breach?: Error, outcomeOf?: (result: T) => Outcome): Ending<T> {
    if (settled.status === 'rejected') return { outcome: 'failure', settled };
    if (!breach) return { outcome: outcomeOf?.(settled.value) ?? 'success', settled };
    if (process.env['NODE_ENV'] !== 'production') {
      return { outcome: 'failure', settled: { status: 'rejected', reason: breach } };
    }
    this.logger.error(breach.message);
    return { outcome: 'failure', settled, breach };
  }

  private async finish(operation: Operation, outcome: Outcome): Promise<void> {
    await this.deferred.drain(operation);
    await operation.end(outcome);
  }

  private async finishAround(sent: () => Promise<void>, operation: Operation, outcome: Outcome): Promise<void> {
    await this.deferred.drain(operation, 'pre-send');
    const rest: Promise<void> = sent()
      .then(() => this.finish(operation, outcome))
      .finally(() => this.afterResponses.delete(rest));
    this.afterResponses.add(rest);
    this.shutdown.background("A request's deferred updates", rest);
  }
}
