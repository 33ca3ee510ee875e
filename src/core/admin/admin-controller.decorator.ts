import {
  applyDecorators,
  ClassSerializerInterceptor,
  UseGuards,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { OwnController } from '../support/own-routes.js';
import { AdminGuard } from './admin.guard.js';
import { AuditInterceptor } from './audit.interceptor.js';

/**
 * A controller under `admin.path`, by default at `/admin/<path>`: behind the admin guard, with validated input, audited
 * actions and no `@Exclude` field in its answers.
 */
export function AdminController(path: string): ClassDecorator {
  return applyDecorators(
    OwnController('admin', path),
    UseGuards(AdminGuard),
    UsePipes(new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true })),
    UseInterceptors(AuditInterceptor, ClassSerializerInterceptor),
  );
}
