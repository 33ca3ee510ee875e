import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import type { ServerResponse } from 'node:http';
import { lastValueFrom, Observable } from 'rxjs';
import { actorOf, requestOf, responseOf } from '../http/request.js';
import { Shutdown } from '../runtime/shutdown.js';
import { Operations } from './operations.js';

/** Marks a route whose own interceptor starts the operation, because a lock must stand outside it. */
export const RUNS_OWN_OPERATION = Symbol('RUNS_OWN_OPERATION');

const NEST_SSE = '__sse__';

/** Runs each HTTP request as an operation. `OrlojModule` installs it globally. */
@Injectable()
export class OperationInterceptor implements NestInterceptor {
  private readonly wrapped = new WeakSet<ServerResponse>();
  private readonly exempt = new WeakMap<object, boolean>();
  private afterResponse?: () => void;

  constructor(
    private readonly operations: Operations,
    private readonly shutdown: Shutdown,
  ) {}

  /** @internal */
  afterEachResponse(hook: () => void): void {
    this.afterResponse = hook;
  }

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    if (context.getType() !== 'http' || this.isExempt(context.getHandler())) return next.handle();
    const response = responseOf(context);
    if (this.wrapped.has(response)) return next.handle();
    this.wrapped.add(response);
    if (this.afterResponse) void this.sent(response).then(this.afterResponse);

    const request = requestOf(context);
    const origin = { source: 'request', actor: actorOf(request), method: request.method } as const;
    const work = (): Promise<unknown> => handlerResult(next);
    // This is `defer` and `map` in one step, because every request of the host's pays for each.
    return new Observable((subscriber) => {
      void this.operations
        .respond(origin, work, () => this.sent(response))
        .then(
          ({ settled }) => {
            if (settled.status === 'rejected') return subscriber.error(settled.reason);
            subscriber.next(settled.value);
            subscriber.complete();
          },
          (error: unknown) => subscriber.error(error),
        );
    });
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

  /** `close` also comes when the client goes away, which `finish` does not. Shutdown waits for no slow download. */
  private sent(response: ServerResponse): Promise<void> {
    const { signal } = this.shutdown;
    return new Promise((resolve) => {
      if (response.closed || signal.aborted) return resolve();
      const done = (): void => {
        signal.removeEventListener('abort', done);
        resolve();
      };
      response.once('close', done);
      signal.addEventListener('abort', done);
    });
  }
}

/** Settles when the handler does, even if an outer timeout has stopped listening. */
export function handlerResult(next: CallHandler<unknown>): Promise<unknown> {
  return lastValueFrom(next.handle(), { defaultValue: undefined });
}
