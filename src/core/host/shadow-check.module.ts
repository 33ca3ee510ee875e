import { Module, type NestModule, RequestMethod } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { type Route, routeTable } from './route-table.js';

const PARAMETER = /:\w+/g;
const WILDCARD = /\*\w*|\(\.\*\)/g;

/** Stops the start of an app in which one of Orloj's routes and another cannot both be reached. */
@Module({})
export class ShadowCheckModule implements NestModule {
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
