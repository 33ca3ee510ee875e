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
  type Type,
  UseFilters,
  UseInterceptors,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { PATH_METADATA } from '@nestjs/common/constants.js';
import { BaseExceptionFilter, type DiscoveryService, MetadataScanner, type ModulesContainer } from '@nestjs/core';
import { PathsExplorer, type RouteDefinition } from '@nestjs/core/router/paths-explorer.js';
import { map, type Observable, tap } from 'rxjs';
import type { Settings } from '../options.js';
import { copyMetadata } from '../runtime/method-mark.js';
import { type HttpRequest, requestOf } from './request.js';

const OWN_ROUTES = Symbol('OWN_ROUTES');

/** The path that a controller was given, below `/cron` or `admin.path`. */
const OWN_PATH = Symbol('OWN_PATH');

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

export function routesIn({ prototype }: Type): RouteDefinition[] {
  return new PathsExplorer(new MetadataScanner()).scanForPaths(prototype as object, prototype as object);
}

/** Applies `admin.path` and `markPublic` to an app's own controllers, before Nest maps them. Answers their classes. */
export function fitOwnControllers(discovery: DiscoveryService, { admin, adminPath, markPublic }: Settings): Type[] {
  return discovery.getControllers().flatMap((wrapper) => {
    const controller = wrapper.metatype as Type;
    const kind = routeKindOf(controller);
    if (!kind) return [];
    if (kind !== 'cron') wrapper.metatype = movedTo(adminPath, controller);
    // An admin guard of the host's may need the user that a global guard signs in.
    if (markPublic && !(kind === 'admin' && admin?.guard)) decorateMethods(controller, markPublic);
    return [controller];
  });
}

/**
 * Nest reads a controller's path from its class, which all apps of a process share. So each app routes by a stand-in,
 * which has a path of its own and makes instances of the real class.
 */
function movedTo(adminPath: string, controller: Type): Type {
  const path = `${adminPath}/${Reflect.getMetadata(OWN_PATH, controller) as string}`;
  // A middleware's `forRoutes(controller)` reads the real class.
  Reflect.defineMetadata(PATH_METADATA, path, controller);
  const standIn = new Proxy(controller, { getPrototypeOf: () => controller });
  copyMetadata(controller, standIn);
  return standIn;
}

function decorateMethods(controller: Type, decorator: MethodDecorator): void {
  const prototype = controller.prototype as Record<string, unknown>;
  for (const name of new MetadataScanner().getAllMethodNames(prototype)) {
    const result: unknown = decorator(prototype, name, { value: prototype[name] });
    if (typeof result !== 'function') continue;
    throw new Error('OrlojModule: markPublic takes the decorator itself. Write Public(), not Public.');
  }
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

/**
 * For a Nest guard or interceptor, which is made in the module of the host's controller and cannot inject internals.
 * Call it in the constructor, so that a missing `forRoot` stops the start. Read `instance` only in a request.
 */
export function findProvider<T>(modules: ModulesContainer, type: Type<T>): Provided<T> {
  const home = [...modules.values()].find((module) => module.hasProvider(type));
  if (home) return home.getProviderByKey<T>(type);
  throw new Error(
    "@CronController, @AdminController and @Locked need OrlojModule.forRoot() in the root module's imports.",
  );
}

export interface Provided<T> {
  readonly instance: T;
}
