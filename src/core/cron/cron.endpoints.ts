import {
  type CallHandler,
  type CanActivate,
  ConflictException,
  type ExecutionContext,
  ForbiddenException,
  HttpException,
  Injectable,
  MethodNotAllowedException,
  type NestInterceptor,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { defer, type Observable } from 'rxjs';
import { findProvider, type Provided } from '../http/own-routes.js';
import {
  actorOf,
  bearerTokens,
  type HttpRequest,
  matchesSecret,
  requestOf,
  responseOf,
  routeOf,
  setActor,
} from '../http/request.js';
import { LockTakenError } from '../locks/lock.js';
import { handlerResult } from '../operations/operation.interceptor.js';
import { Settings } from '../options.js';
import type { Answer } from './task.js';
import { type Decoration, ROUTE_ACTIONS, ROUTE_LOCK, taskNameOf } from './task.metadata.js';
import { TaskRegistry } from './task.registry.js';
import { type RunEnding, TaskRunner } from './task.runner.js';

/** Admits a GET or POST that carries the cron token exactly once, in `?token=` or as a bearer token. */
@Injectable()
export class CronTokenGuard implements CanActivate {
  private readonly settings: Provided<Settings>;

  constructor(modules: ModulesContainer) {
    this.settings = findProvider(modules, Settings);
  }

  canActivate(context: ExecutionContext): boolean {
    const request = requestOf(context);
    const response = responseOf(context).setHeader('Cache-Control', 'no-store');
    if (request.method !== 'GET' && request.method !== 'POST') {
      response.setHeader('Allow', 'GET, POST');
      throw new MethodNotAllowedException({ status: 'error', message: 'A task runs by GET or POST.' });
    }

    const [token, ...repeats] = [request.query['token'] ?? [], bearerTokens(request)].flat();
    if (typeof token !== 'string' || repeats.length > 0 || !matchesSecret(token, this.settings.instance.cron.token)) {
      throw new ForbiddenException({ status: 'error', message: 'The cron token is wrong, missing or given twice.' });
    }
    setActor(request, 'system');
    return true;
  }
}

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
    const ending = await this.runner.instance.runRoute(lockName, actorOf(request), () => handlerResult(next));
    throwIfBusy(ending, lockName);
    return ending.returned ? ending.returned.value : httpAnswer(ending);
  }
}

/** Stacked actions share a handler, and only their routes tell them apart. */
function requestedTask(context: ExecutionContext): string | undefined {
  const actions = (Reflect.getMetadata(ROUTE_ACTIONS, context.getHandler()) ?? []) as Decoration[];
  const names = actions.flatMap((action) => taskNameOf(context.getClass(), action) ?? []);
  return names.length > 1 ? names.find((name) => routeOf(requestOf(context)).endsWith(`/cron/${name}`)) : names[0];
}

export function throwIfBusy(ending: RunEnding, lockName: string): void {
  if (ending.status !== 'skipped' || !ending.busy) return;
  const { message, holder } = new LockTakenError(lockName, ending.busy.lock?.holder);
  throw new ConflictException({ status: 'error', reason: 'already_running', message, holder });
}

/** An unexpected exception goes back to Nest, which logs it and answers without its details. */
function httpAnswer(ending: RunEnding): Answer {
  if (ending.status === 'error' && ending.exception) throw ending.exception.error;
  if (ending.answer.status !== 'error') return ending.answer;
  throw new HttpException(ending.answer, (ending.status === 'error' && ending.code) || 500);
}
