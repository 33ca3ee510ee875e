import {
  applyDecorators,
  type CallHandler,
  Catch,
  Controller,
  type ExecutionContext,
  HttpException,
  Injectable,
  type NestInterceptor,
  SetMetadata,
  UseFilters,
  UseInterceptors,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { map, type Observable, tap } from 'rxjs';
import { type HttpRequest, requestOf } from './request.js';

const OWN_ROUTES = Symbol('OWN_ROUTES');

/** The path that a controller was given, below `/cron` or `admin.path`. */
export const OWN_PATH = Symbol('OWN_PATH');

const SWAGGER_EXCLUDES = 'swagger/apiExcludeController';

export type RouteKind = 'cron' | 'admin' | 'page';

/** A controller whose address and answers are the same in every host, because crontabs and the dashboard rely on them. */
export function OwnController(kind: RouteKind, path: string): ClassDecorator {
  return applyDecorators(
    Controller({ path: `${kind === 'cron' ? 'cron' : 'admin'}/${path}`, version: VERSION_NEUTRAL }),
    SetMetadata(OWN_PATH, path),
    hideFromSwagger,
    SetMetadata(OWN_ROUTES, kind),
    UseInterceptors(KeepAnswerInterceptor),
    // A person who is refused the page is the host's to deal with, perhaps by a redirect to its sign-in.
    ...(kind === 'page' ? [] : [UseFilters(OwnErrorFilter)]),
  );
}

/** What `@ApiExcludeController()` does. A host that gives its own controller that decorator has the last word. */
function hideFromSwagger(controller: object): void {
  if (!Reflect.hasOwnMetadata(SWAGGER_EXCLUDES, controller))
    Reflect.defineMetadata(SWAGGER_EXCLUDES, [true], controller);
}

export function routeKindOf(controller: object): RouteKind | undefined {
  return Reflect.getMetadata(OWN_ROUTES, controller) as RouteKind | undefined;
}

const answers = new WeakMap<HttpRequest, unknown>();

/** Notes the answer before the host's global interceptors see it. */
@Injectable()
class KeepAnswerInterceptor implements NestInterceptor {
  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    return next.handle().pipe(tap((answer) => answers.set(requestOf(context), answer)));
  }
}

/** Undoes what the host's global interceptors made of the answer, such as wrapping it in `{ data }`. */
export function withOwnAnswer(context: ExecutionContext, handled: Observable<unknown>): Observable<unknown> {
  const request = requestOf(context);
  return handled.pipe(
    map(() => {
      if (answers.has(request)) return answers.get(request);
      throw new Error(
        `A global interceptor, such as a cache, answered in place of ${context.getClass().name}.` +
          `${context.getHandler().name}. Have it pass over Orloj's cron and admin routes.`,
      );
    }),
  );
}

/** Unexpected exceptions still reach the host's filters, and so its error tracking. */
@Catch(HttpException)
class OwnErrorFilter extends BaseExceptionFilter {}

/** For a service that a route's guard or interceptor injects as optional. Nest's own error would name only internals. */
export function assertInstalled(service: object | undefined): void {
  if (service) return;
  throw new Error(
    "@CronController, @AdminController and @Locked need OrlojModule.forRoot() in the root module's imports.",
  );
}
