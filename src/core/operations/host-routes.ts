import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor, type Type } from '@nestjs/common';
import { ApplicationConfig, DiscoveryService, MetadataScanner } from '@nestjs/core';
import type { Observable } from 'rxjs';
import { movedTo } from '../http/admin-path.js';
import { routeKindOf, withOwnAnswer } from '../http/own-routes.js';
import { Settings } from '../options.js';
import { OperationInterceptor } from './operation.interceptor.js';

/** Fits Orloj in among the host's routes, global interceptors and guards. */
@Injectable()
export class HostRoutes implements NestInterceptor {
  private readonly ownControllers = new Set<unknown>();

  constructor(
    private readonly operations: OperationInterceptor,
    config: ApplicationConfig,
    discovery: DiscoveryService,
    settings: Settings,
  ) {
    // Nest adds APP_INTERCEPTOR providers later, so this one is outermost. A transaction that one of the host's opens
    // around the handler is then inside the operation, where a push finds it.
    config.addGlobalInterceptor(this);

    for (const wrapper of discovery.getControllers()) {
      const metatype = wrapper.metatype as Type;
      const kind = routeKindOf(metatype);
      if (!kind) continue;
      this.ownControllers.add(metatype);
      if (kind !== 'cron') wrapper.metatype = movedTo(settings.adminPath, metatype);
      // An admin guard of the host's may need the user that a global guard signs in.
      const usesHostSignIn = kind === 'admin' && settings.admin?.guard;
      if (settings.markPublic && !usesHostSignIn) decorateMethods(metatype, settings.markPublic);
    }
  }

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    const handled = this.operations.intercept(context, next);
    return this.ownControllers.has(context.getClass()) ? withOwnAnswer(context, handled) : handled;
  }
}

function decorateMethods(controller: Type, decorator: MethodDecorator): void {
  const prototype = controller.prototype as Record<string, unknown>;
  for (const name of new MetadataScanner().getAllMethodNames(prototype)) {
    const result: unknown = decorator(prototype, name, { value: prototype[name] });
    if (typeof result !== 'function') continue;
    throw new Error('OrlojModule: markPublic takes the decorator itself. Write Public(), not Public.');
  }
}
