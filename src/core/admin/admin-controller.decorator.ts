import {
  applyDecorators,
  type CallHandler,
  type CanActivate,
  ClassSerializerInterceptor,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
  UseGuards,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { validate } from 'class-validator';
import type { Observable } from 'rxjs';
import { findProvider, OwnController, type Provided } from '../http/own-routes.js';
import { AdminGuard } from './admin.guard.js';
import { AuditInterceptor } from './audit.interceptor.js';

/** Stands in the module of each admin controller for the app's one Nest guard and audit. */
@Injectable()
class AdminGate implements CanActivate, NestInterceptor {
  private readonly guard: Provided<AdminGuard>;
  private readonly audit: Provided<AuditInterceptor>;

  constructor(modules: ModulesContainer) {
    this.guard = findProvider(modules, AdminGuard);
    this.audit = findProvider(modules, AuditInterceptor);
  }

  canActivate(context: ExecutionContext): Promise<boolean> {
    return this.guard.instance.canActivate(context);
  }

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    return this.audit.instance.intercept(context, next);
  }
}

/**
 * A controller under `admin.path`, by default at `/admin/<path>`: behind the admin guard, with validated input, audited
 * actions and no `@Exclude` field in its answers.
 */
export function AdminController(path: string): ClassDecorator {
  return applyDecorators(
    OwnController('admin', path),
    UseGuards(AdminGate),
    // Left to itself, Nest looks for the app's class-validator, and the app may have none.
    UsePipes(
      new ValidationPipe({
        transform: true,
        whitelist: true,
        forbidNonWhitelisted: true,
        validatorPackage: { validate },
      }),
    ),
    UseInterceptors(AdminGate, ClassSerializerInterceptor),
  );
}
