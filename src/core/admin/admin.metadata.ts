import type { HttpRequest } from '../http/request.js';

export const CORE_ROUTE = Symbol('CORE_ROUTE');

export interface CoreRoute {
  readonly summary: string;
  /** A type of `api.types.ts`, such as `Me`, `TaskView[]` or `Page<RunView>`. */
  readonly answer: string;
}

export function coreRouteOf(handler: object): CoreRoute | undefined {
  return Reflect.getMetadata(CORE_ROUTE, handler) as CoreRoute | undefined;
}

export function isAction({ method }: HttpRequest): boolean {
  return method !== 'GET' && method !== 'HEAD';
}
