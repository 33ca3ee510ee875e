import {
  type CallHandler,
  ConflictException,
  type ExecutionContext,
  HttpException,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { defer, type Observable } from 'rxjs';
import { findProvider, type Provided } from '../http/own-routes.js';
import { actorOf, type HttpRequest, requestOf, routeOf } from '../http/request.js';
import { LockTakenError } from '../locks/lock.errors.js';
import { handlerResult } from '../operations/operation.interceptor.js';
import type { Answer } from './answer.js';
import type { RunReport } from './run-report.js';
import { type Decoration, ROUTE_ACTIONS, ROUTE_LOCK, taskNameOf } from './task.metadata.js';
import { TaskRegistry } from './task.registry.js';
import { TaskRunner } from './task.runner.js';

/** Hands cron actions and `@Locked` routes to the runner that every other trigger uses. */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  private readonly tasks: Provided<TaskRegistry>;
  private readonly runner: Provided<TaskRunner>;

  constructor(modules: ModulesContainer) {
    this.tasks = findProvider(modules, TaskRegistry);
    this.runner = findProvider(modules, TaskRunner);
  }

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    const taskName = requestedTask(context);
    if (taskName) return defer(() => this.runTask(taskName, requestOf(context)));
    const lockName = Reflect.getMetadata(ROUTE_LOCK, context.getHandler()) as string | undefined;
    return lockName ? defer(() => this.runRoute(lockName, requestOf(context), next)) : next.handle();
  }

  private async runTask(name: string, request: HttpRequest): Promise<Answer> {
    const { token: _token, ...params } = { ...request.query, ...(request.body as object | undefined) };
    return httpAnswer(
      await this.runner.instance.run(this.tasks.instance.get(name), { trigger: 'http', actor: 'system', params }),
    );
  }

  private async runRoute(lockName: string, request: HttpRequest, next: CallHandler<unknown>): Promise<unknown> {
    const report = await this.runner.instance.runRoute(lockName, actorOf(request), () => handlerResult(next));
    throwIfBusy(report, lockName);
    return report.returned ? report.returned.value : httpAnswer(report);
  }
}

/** Stacked actions share a handler, and only their routes tell them apart. */
function requestedTask(context: ExecutionContext): string | undefined {
  const actions = (Reflect.getMetadata(ROUTE_ACTIONS, context.getHandler()) ?? []) as Decoration[];
  const names = actions.flatMap((action) => taskNameOf(context.getClass(), action) ?? []);
  return names.length > 1 ? names.find((name) => routeOf(requestOf(context)).endsWith(`/cron/${name}`)) : names[0];
}

export function throwIfBusy({ busy }: RunReport, lockName: string): void {
  if (!busy) return;
  const { message, holder } = new LockTakenError(lockName, busy.lock?.holder);
  throw new ConflictException({ status: 'error', reason: 'already_running', message, holder });
}

/** An unexpected exception goes back to Nest, which logs it and answers without its details. */
export function httpAnswer({ answer, code, exception }: RunReport): Answer {
  if (exception) throw exception.error;
  if (answer.status === 'error') throw new HttpException(answer, code ?? 500);
  return answer;
}
