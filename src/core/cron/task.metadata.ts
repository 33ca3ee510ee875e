import type { Type } from '@nestjs/common';
import { MethodMark } from '../runtime/method-mark.js';
import { type CronActionOptions, lockNameOf } from './task.js';

export interface Decoration {
  readonly name: string;
  readonly options?: Partial<CronActionOptions>;
}

export const CRON_ACTION = new MethodMark<Decoration>('@CronAction');
export const ONCE_PER_CLUSTER = new MethodMark<Decoration>('@OncePerCluster');
export const LOCKED = new MethodMark<string>('@Locked');

export const CRON_CONTROLLER = Symbol('CRON_CONTROLLER');
/** On a route's handler, for `LockInterceptor`: its `Decoration`s, or the name of its lock. */
export const ROUTE_ACTIONS = Symbol('ROUTE_ACTIONS');
export const ROUTE_LOCK = Symbol('ROUTE_LOCK');

/** The name of the task that an action is, if its class is a `@CronController`. */
export function taskNameOf(controller: object, action: Decoration): string | undefined {
  const path = Reflect.getMetadata(CRON_CONTROLLER, controller) as string | undefined;
  return path === undefined ? undefined : `${path}/${action.name}`.split('/').filter(Boolean).join('/');
}

/** The name of a cron action's lock, for `@Locked` and `CronLockManager`. */
export function cronLock<T extends object>(controller: Type<T>, method: keyof T & string): string {
  const actions = CRON_ACTION.valuesOn(controller.prototype as object, method);
  const [name, ...others] = actions.flatMap((action) => taskNameOf(controller, action) ?? []).map(lockNameOf);
  const label = `cronLock: ${controller.name}.${method}`;
  if (!name) throw new Error(`${label} is not a @CronAction of a @CronController.`);
  if (others.length === 0) return name;
  throw new Error(`${label} is several tasks. Write the lock that you mean: '${[name, ...others].join("' or '")}'.`);
}
