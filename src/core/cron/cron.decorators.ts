import { All, applyDecorators, HttpCode, SetMetadata, UseGuards, UseInterceptors } from '@nestjs/common';
import { PATH_METADATA } from '@nestjs/common/constants.js';
import { OwnController } from '../http/own-routes.js';
import { assertLockName } from '../locks/lock.js';
import { RUNS_OWN_OPERATION } from '../operations/operation.interceptor.js';
import { CronTokenGuard, LockInterceptor } from './cron.endpoints.js';
import { demandTakeOver } from './stock-cron.js';
import type { CronActionOptions, TaskOptions } from './task.js';
import { CRON_ACTION, CRON_CONTROLLER, LOCKED, ONCE_PER_CLUSTER, ROUTE_ACTIONS, ROUTE_LOCK } from './task.metadata.js';

/** A controller of cron tasks, served under `/cron/<path>`. */
export function CronController(path: string): ClassDecorator {
  return applyDecorators(
    OwnController('cron', path.replace(/^\//, '')),
    SetMetadata(CRON_CONTROLLER, path),
    UseGuards(CronTokenGuard),
    UseInterceptors(LockInterceptor),
  );
}

/** A task. Every trigger calls the method the same way: with a `CronRun`, under the task's lock. */
export function CronAction(name: string, options: CronActionOptions): MethodDecorator {
  return applyDecorators(
    All(name),
    HttpCode(200),
    SetMetadata(RUNS_OWN_OPERATION, true),
    CRON_ACTION.decorator({ name, options }, (method, actions) => {
      const paths = actions.map((action) => action.name || '/');
      Reflect.defineMetadata(PATH_METADATA, paths, method);
      Reflect.defineMetadata(ROUTE_ACTIONS, actions, method);
    }),
  );
}

/** Runs a route under a lock, such as a task's `cronLock(…)`. It answers 409 while another run has it. */
export function Locked(lockName: string): MethodDecorator {
  assertLockName("@Locked's name", lockName);
  return applyDecorators(
    SetMetadata(ROUTE_LOCK, lockName),
    SetMetadata(RUNS_OWN_OPERATION, true),
    UseInterceptors(LockInterceptor),
    LOCKED.decorator(lockName),
  );
}

/** Makes a stock `@Cron` method a task, so that each of its times runs on one instance. */
export function OncePerCluster(name: string, options: TaskOptions = {}): MethodDecorator {
  return ONCE_PER_CLUSTER.decorator({ name, options }, (method) => demandTakeOver(name, method));
}
