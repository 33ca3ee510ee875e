import type { Type } from '@nestjs/common';
import { PATH_METADATA } from '@nestjs/common/constants.js';
import { copyMetadata } from '../runtime/method-mark.js';
import { OWN_PATH } from './own-routes.js';

/**
 * Nest reads a controller's path from its class, which all apps of a process share. So each app routes by a stand-in,
 * which has a path of its own and makes instances of the real class.
 */
export function movedTo(adminPath: string, controller: Type): Type {
  const path = `${adminPath}/${Reflect.getMetadata(OWN_PATH, controller) as string}`;
  // A middleware's `forRoutes(controller)` reads the real class.
  Reflect.defineMetadata(PATH_METADATA, path, controller);
  const standIn = new Proxy(controller, { getPrototypeOf: () => controller });
  copyMetadata(controller, standIn);
  return standIn;
}
