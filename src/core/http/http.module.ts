import { Module, type NestModule, RequestMethod, type Type, VERSION_NEUTRAL, VersioningType } from '@nestjs/common';
import {
  HOST_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  ROUTE_ARGS_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import type { RoutePathMetadata } from '@nestjs/core/router/interfaces/route-path-metadata.interface.js';
import { RoutePathFactory } from '@nestjs/core/router/route-path-factory.js';
import { type RouteKind, routeKindOf, routesIn } from './own-routes.js';

interface Route {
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
function routeTable(modules: ModulesContainer, config: ApplicationConfig): Route[] {
  return [...modules.values()].flatMap(({ metatype: module, controllers }) => {
    const modulePath = (Reflect.getMetadata(MODULE_PATH + modules.applicationId, module) ??
      Reflect.getMetadata(MODULE_PATH, module)) as string | undefined;
    return [...controllers.values()].flatMap(({ metatype }) => routesOf(metatype as Type, modulePath, config));
  });
}

function routesOf(routed: Type, modulePath: string | undefined, config: ApplicationConfig): Route[] {
  const controller = (routed.prototype as { constructor: Type }).constructor;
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

  return routesIn(controller).flatMap((handler) => {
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

const PARAMETER = /:\w+/g;
const WILDCARD = /\*\w*|\(\.\*\)/g;

/** Stops the start of an app in which one of Orloj's routes and another cannot both be reached. */
@Module({})
export class HttpModule implements NestModule {
  constructor(
    private readonly modules: ModulesContainer,
    private readonly config: ApplicationConfig,
    private readonly host: HttpAdapterHost,
  ) {}

  // Only an HTTP app calls this: after it has got its prefix, and before Fastify can refuse a route in its own words.
  configure(): void {
    const routes = routeTable(this.modules, this.config);
    const hides = this.rule;
    for (const [index, first] of routes.entries()) {
      for (const later of routes.slice(index + 1)) {
        if (!(first.kind ?? later.kind) || first.controller === later.controller) continue;
        if (shareMethod(first, later) && hides(first, later)) throw shadowError(first, later);
      }
    }
  }

  private get rule(): (first: Route, later: Route) => boolean {
    const { httpAdapter } = this.host;
    if (httpAdapter.getType() !== 'express') return (first, later) => !later.isSelective && isTwin(first, later);
    // Nest 11 has no such strategy.
    if (this.config.getRouteResolutionStrategy?.() === 'specificity') return isTwin;
    const isCaseSensitive = httpAdapter
      .getInstance<{ enabled(setting: string): boolean }>()
      .enabled('case sensitive routing');
    return (first, later) => covers(first, later, isCaseSensitive);
  }
}

function shareMethod(first: Route, later: Route): boolean {
  // A task's route is mapped for every method, so that it can refuse the others.
  const wanted = later.kind === 'cron' ? [RequestMethod.GET, RequestMethod.POST] : [later.method];
  return first.method === RequestMethod.ALL || wanted.some((it) => it === first.method || it === RequestMethod.ALL);
}

/** A router that prefers the more specific route loses only one of the same shape. */
function isTwin(first: Route, later: Route): boolean {
  return !first.isSelective && first.path.replace(PARAMETER, ':') === later.path.replace(PARAMETER, ':');
}

/** Express takes the first route that matches. That hides a later one if it matches whatever its parameters are. */
function covers(first: Route, later: Route, isCaseSensitive: boolean): boolean {
  if (first.isSelective) return false;
  const pattern = new RegExp(
    `^${first.path.replace(/:\w+|\*\w*|\(\.\*\)|[^\w/]/g, toPattern)}/?$`,
    isCaseSensitive ? '' : 'i',
  );
  const sample = later.path.replace(PARAMETER, '\0').replace(WILDCARD, '\0/'.repeat(20));
  const withAndWithoutOptions = [sample.replace(/[{}]/g, ''), sample.replace(/\{.*\}/, '')];
  return withAndWithoutOptions.some((path) => pattern.test(path));
}

function toPattern(token: string): string {
  if (token === '{') return '(?:';
  if (token === '}') return ')?';
  if (token.includes('*')) return '.+';
  return token.startsWith(':') ? '[^/]+' : `\\${token}`;
}

function shadowError(first: Route, later: Route): Error {
  const [hiding, hidden] = [first, later].map((it) => `${RequestMethod[it.method]} ${it.path} (${it.label})`);
  const remedies = [
    'Change one of the paths',
    (first.kind ?? later.kind) !== 'cron' &&
      "move Orloj's admin routes with admin.path, as in { admin: { path: 'ops' } }",
    !first.kind && !isTwin(first, later) && `list ${first.controller.name} in a module that is imported last`,
  ];
  return new Error(
    `The route ${hidden} cannot be reached, because ${hiding} answers in its place. ${remedies.filter(Boolean).join(', or ')}.`,
  );
}
