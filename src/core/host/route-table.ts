import { RequestMethod, type Type, VERSION_NEUTRAL, VersioningType } from '@nestjs/common';
import {
  HOST_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  ROUTE_ARGS_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { type ApplicationConfig, MetadataScanner, type ModulesContainer } from '@nestjs/core';
import type { RoutePathMetadata } from '@nestjs/core/router/interfaces/route-path-metadata.interface.js';
import { PathsExplorer } from '@nestjs/core/router/paths-explorer.js';
import { RoutePathFactory } from '@nestjs/core/router/route-path-factory.js';
import { type RouteKind, routeKindOf } from '../support/own-routes.js';

export interface Route {
  readonly controller: Type;
  /** `Class.method`, for messages. */
  readonly label: string;
  /** Undefined for a route that is the host's alone. */
  readonly kind: RouteKind | undefined;
  readonly method: RequestMethod;
  /** With every prefix. */
  readonly path: string;
  /** Whether it lets some requests for its path pass: by their host name, their version, or a call of `next`. */
  readonly isSelective: boolean;
}

type Version = RoutePathMetadata['controllerVersion'];

/** The routes of the app's controllers, in the order in which Nest is going to map them. */
export function routeTable(modules: ModulesContainer, config: ApplicationConfig): Route[] {
  return [...modules.values()].flatMap(({ metatype: module, controllers }) => {
    const modulePath = (Reflect.getMetadata(MODULE_PATH + modules.applicationId, module) ??
      Reflect.getMetadata(MODULE_PATH, module)) as string | undefined;
    return [...controllers.values()].flatMap(({ metatype }) => routesOf(metatype as Type, modulePath, config));
  });
}

function routesOf(routed: Type, modulePath: string | undefined, config: ApplicationConfig): Route[] {
  const prototype = routed.prototype as { constructor: Type };
  const controller = prototype.constructor;
  const factory = new RoutePathFactory(config);
  const versioningOptions = config.getVersioning();
  const controllerVersion =
    versioningOptions &&
    ((Reflect.getMetadata(VERSION_METADATA, routed) as Version) ?? versioningOptions.defaultVersion);
  const shared: RoutePathMetadata = {
    modulePath,
    globalPrefix: config.getGlobalPrefix(),
    versioningOptions,
    controllerVersion,
  };
  const bases = [(Reflect.getMetadata(PATH_METADATA, routed) as string | string[] | undefined) ?? []].flat();

  return new PathsExplorer(new MetadataScanner()).scanForPaths(prototype, prototype).flatMap((handler) => {
    const { requestMethod: method, methodName, version: methodVersion } = handler;
    const versions = [methodVersion ?? controllerVersion ?? VERSION_NEUTRAL].flat();
    const asksForVersion =
      !!versioningOptions && versioningOptions.type !== VersioningType.URI && !versions.includes(VERSION_NEUTRAL);
    const isSelective =
      asksForVersion || !!Reflect.getMetadata(HOST_METADATA, routed) || takesNext(controller, methodName);
    const route = {
      controller,
      label: `${controller.name}.${methodName}`,
      kind: routeKindOf(routed),
      method,
      isSelective,
    };
    return bases
      .flatMap((ctrlPath) =>
        handler.path.map((methodPath): RoutePathMetadata => ({ ...shared, methodVersion, ctrlPath, methodPath })),
      )
      .flatMap((parts) => factory.create(parts, method))
      .map((path) => ({ ...route, path }));
  });
}

function takesNext(controller: Type, methodName: string): boolean {
  const parameters = (Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, methodName) ?? {}) as object;
  return Object.keys(parameters).some((key) => key.startsWith(`${RouteParamtypes.NEXT}:`));
}
