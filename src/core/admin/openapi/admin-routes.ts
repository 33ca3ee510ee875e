import { RequestMethod, type Type } from '@nestjs/common';
import { HTTP_CODE_METADATA, METHOD_METADATA, PATH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { type DiscoveryService, MetadataScanner } from '@nestjs/core';
import { routeKindOf } from '../../http/own-routes.js';
import { type Field, fieldsOf } from '../../runtime/validation.js';
import { type CoreRoute, coreRouteOf } from '../admin.metadata.js';

export interface AdminRoute {
  readonly id: string;
  readonly method: string;
  /** From `admin.path` on, with parameters as Nest writes them. */
  readonly path: string;
  readonly status: number;
  readonly query: Field[];
  readonly body: Field[] | undefined;
  readonly core: CoreRoute | undefined;
}

type RouteArguments = Record<string, { index: number; data?: string }>;

/** The routes of every `@AdminController`, the host's own included. */
export function adminRoutes(discovery: DiscoveryService): AdminRoute[] {
  return discovery.getControllers().flatMap(({ metatype }) => {
    if (!metatype || routeKindOf(metatype) !== 'admin') return [];
    const names = new MetadataScanner().getAllMethodNames(metatype.prototype as object);
    return names.flatMap((name) => routesOf(metatype as Type, name));
  });
}

function routesOf(controller: Type, name: string): AdminRoute[] {
  const handler = (controller.prototype as Record<string, object>)[name] as object;
  const paths = Reflect.getMetadata(PATH_METADATA, handler) as string | string[] | undefined;
  const method = RequestMethod[Reflect.getMetadata(METHOD_METADATA, handler) as RequestMethod];
  const base = Reflect.getMetadata(PATH_METADATA, controller) as string;
  return [paths ?? []].flat().map((path, index) => ({
    id: `${controller.name}_${name}${index || ''}`,
    method,
    path: `/${`${base}/${path}`.split('/').filter(Boolean).join('/')}`,
    status: (Reflect.getMetadata(HTTP_CODE_METADATA, handler) as number | undefined) ?? (method === 'POST' ? 201 : 200),
    query: inputOf(controller, name, RouteParamtypes.QUERY) ?? [],
    body: inputOf(controller, name, RouteParamtypes.BODY),
    core: coreRouteOf(handler),
  }));
}

function inputOf(controller: Type, name: string, source: RouteParamtypes): Field[] | undefined {
  const all = (Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, name) ?? {}) as RouteArguments;
  const types = (Reflect.getMetadata('design:paramtypes', controller.prototype as object, name) ??
    []) as Type<object>[];
  const fromSource = Object.entries(all).filter(([key]) => key.startsWith(`${source}:`));
  if (fromSource.length === 0) return undefined;
  return fromSource.flatMap(([, { index, data }]): Field[] =>
    data
      ? [{ name: data, type: 'other', required: false, default: null, choices: null, min: null, max: null }]
      : fieldsOf(types[index] ?? Object),
  );
}
