import {
  applyDecorators,
  ClassSerializerInterceptor,
  UseGuards,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { validate } from 'class-validator';
import { OwnController } from '../http/own-routes.js';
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
    // Left to itself, Nest looks for the app's class-validator, and the app may have none.
    UsePipes(
      new ValidationPipe({
        transform: true,
        whitelist: true,
        forbidNonWhitelisted: true,
        validatorPackage: { validate },
      }),
    ),
    UseInterceptors(AuditInterceptor, ClassSerializerInterceptor),
  );
}
