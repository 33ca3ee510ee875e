import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import type { ApplicationConfig } from '@nestjs/core';
import { InterceptorsConsumer } from '@nestjs/core/interceptors/interceptors-consumer.js';
import { defer, isObservable, lastValueFrom, Observable, throwError } from 'rxjs';
import { intercept } from '../database/typeorm/driver.js';
import { withOwnAnswer } from '../http/own-routes.js';
import { actorOf, requestOf, responseOf } from '../http/request.js';
import { Operation } from '../runtime/operation.js';
import { isMutation, mutate } from './mutations.js';
import { type Ending, Operations, takeResponse } from './operations.js';

/** Marks a route whose own interceptor starts the operation, because a lock must stand outside it. */
export const RUNS_OWN_OPERATION = Symbol('RUNS_OWN_OPERATION');

const NEST_SSE = '__sse__';

type Chain = Parameters<InterceptorsConsumer['intercept']>;

/** Runs each HTTP request as an operation. `OrlojModule` installs it globally. */
@Injectable()
export class OperationInterceptor implements NestInterceptor {
  private readonly exempt = new WeakMap<object, boolean>();
  private ownControllers = new Set<unknown>();

  constructor(private readonly operations: Operations) {}

  /**
   * @internal Nest adds APP_INTERCEPTOR providers later, so this one is outermost. A transaction that one of the host's
   * opens around the handler is then inside the operation, where a push finds it.
   */
  install(config: ApplicationConfig, ownControllers: readonly object[]): void {
    config.addGlobalInterceptor(this);
    this.ownControllers = new Set(ownControllers);
    // For any interceptor Nest wraps the route in Observables, which cost more than the operation. Alone, this needs none.
    intercept(InterceptorsConsumer.prototype, 'intercept', (consumer, original, chain) => {
      const [interceptors, args, controller, method, handler, type] = chain as Chain;
      const only = type === 'http' && interceptors?.length === 1 && interceptors[0];
      const answer =
        only instanceof OperationInterceptor &&
        only.operateAlone(consumer.createContext(args, controller, method), handler);
      return answer || original.apply(consumer, chain);
    });
  }

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    if (context.getType() !== 'http')
      return isMutation(context) ? defer(() => mutate(() => handlerResult(next))) : next.handle();
    const handled = this.isExempt(context.getHandler()) ? next.handle() : this.operate(context, next);
    return this.ownControllers.has(context.getClass()) ? withOwnAnswer(context, handled) : handled;
  }

  private operate(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    if (!takeResponse(responseOf(context))) return next.handle();
    // This is `defer` and `map` in one step, because every request of the host's pays for each.
    return new Observable((subscriber) => {
      void this.perform(context, () => handlerResult(next)).then(
        ({ settled }) => {
          if (settled.status === 'rejected') return subscriber.error(settled.reason);
          subscriber.next(settled.value);
          subscriber.complete();
        },
        (error: unknown) => subscriber.error(error),
      );
    });
  }

  /** @internal Answers nothing for a request that must go through `intercept`. */
  operateAlone(context: ExecutionContext, handler: () => Promise<unknown>): Promise<unknown> | undefined {
    const isOrdinary = !this.isExempt(context.getHandler()) && !this.ownControllers.has(context.getClass());
    if (!isOrdinary || !takeResponse(responseOf(context))) return undefined;
    const work = (): Promise<unknown> => handler().then((result) => (isObservable(result) ? lastOf(result) : result));
    // Only for an Observable's error does Nest close a file that the handler has opened for its answer.
    return this.perform(context, work).then(({ settled }) =>
      settled.status === 'fulfilled' ? settled.value : throwError(() => settled.reason as unknown),
    );
  }

  private perform(context: ExecutionContext, work: () => Promise<unknown>): Promise<Ending<unknown>> {
    const request = requestOf(context);
    const operation = new Operation({ source: 'request', actor: actorOf(request), method: request.method });
    return this.operations.perform(operation, { work, response: responseOf(context) });
  }

  // A stream of events has no end for an operation to wait for.
  private isExempt(handler: object): boolean {
    let exempt = this.exempt.get(handler);
    if (exempt === undefined) {
      exempt = Reflect.hasMetadata(RUNS_OWN_OPERATION, handler) || Reflect.hasMetadata(NEST_SSE, handler);
      this.exempt.set(handler, exempt);
    }
    return exempt;
  }
}

/** Settles when the handler does, even if an outer timeout has stopped listening. */
export function handlerResult(next: CallHandler<unknown>): Promise<unknown> {
  return lastOf(next.handle());
}

function lastOf(results: Observable<unknown>): Promise<unknown> {
  return lastValueFrom(results, { defaultValue: undefined });
}
