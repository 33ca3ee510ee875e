import {
  type CanActivate,
  type ExecutionContext,
  ForbiddenException,
  Injectable,
  type OnModuleInit,
  type Type,
  UnauthorizedException,
} from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import type { IncomingMessage } from 'node:http';
import { isObservable, lastValueFrom } from 'rxjs';
import {
  bearerTokens,
  type HttpRequest,
  isAction,
  matchesSecret,
  requestOf,
  responseOf,
  setActor,
} from '../http/request.js';
import { Settings } from '../options.js';

export const READER = 'reader';

/** Where sign-in libraries keep the name of `request.user`. */
const USER_KEYS = ['id', 'sub', 'userId', 'username', 'email'];

/** Admits the admin token, the read token for reading, and whoever the host's own Nest guard admits. */
@Injectable()
export class AdminGuard implements CanActivate, OnModuleInit {
  private hostGuard?: CanActivate;

  constructor(
    private readonly settings: Settings,
    private readonly moduleRef: ModuleRef,
    private readonly modules: ModulesContainer,
  ) {}

  // The host's guard is built at start, so that a missing dependency stops the app and not a request.
  async onModuleInit(): Promise<void> {
    const type = this.settings.admin?.guard;
    if (type) this.hostGuard = await this.instanceOf(type);
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = requestOf(context);
    const response = responseOf(context).setHeader('Cache-Control', 'no-store');
    const actor = this.holderOfToken(request);
    if (!actor && this.settings.admin?.guard) return this.hostAdmits(context);
    if (!actor) {
      response.setHeader('WWW-Authenticate', 'Bearer');
      throw new UnauthorizedException('This route needs the admin token, as a bearer token.');
    }
    if (actor === READER && isAction(request)) throw new ForbiddenException('The read token may only look.');
    setActor(request, actor);
    return true;
  }

  private holderOfToken(request: HttpRequest): string | undefined {
    const { token, readToken } = this.settings.admin ?? {};
    const [given = '', ...repeats] = bearerTokens(request);
    if (repeats.length > 0) return undefined;
    return matchesSecret(given, token) ? 'admin' : matchesSecret(given, readToken) ? READER : undefined;
  }

  private async hostAdmits(context: ExecutionContext): Promise<boolean> {
    const request = requestOf(context);
    if (isAction(request) && ridesOnCookies(request)) throw new ForbiddenException('Another site may not act here.');
    const verdict = await this.hostGuard?.canActivate(context);
    const user = (request.user ?? {}) as Record<string, string | number | undefined>;
    const name = USER_KEYS.map((key) => user[key]).find((value) => value != null);
    if (name !== undefined) setActor(request, `user:${name}`.slice(0, 191));
    return !!(isObservable(verdict) ? await lastValueFrom(verdict) : verdict);
  }

  /** The host's own instance, or a new one from the first module that has all its dependencies. */
  private async instanceOf(type: Type<CanActivate>): Promise<CanActivate> {
    const attempts = [
      async () => this.moduleRef.get<CanActivate, CanActivate>(type, { strict: false }),
      ...[...this.modules.values()].map(
        (module) => () => module.getProviderByKey<ModuleRef>(ModuleRef).instance.create(type),
      ),
    ];
    let cause: unknown;
    for (const attempt of attempts) {
      try {
        return await attempt();
      } catch (error) {
        cause = error;
      }
    }
    const advice = 'List it under the providers of a module that has its dependencies, none of them request-scoped.';
    throw new Error(`OrlojModule cannot make its admin.guard, ${type.name}. ${advice}`, { cause });
  }
}

/** A form on another origin can post here with the operator's cookies, but not with a bearer token. */
function ridesOnCookies(request: HttpRequest): boolean {
  if (bearerTokens(request).length > 0) return false;
  const { origin, host, 'sec-fetch-site': site } = (request.raw ?? (request as unknown as IncomingMessage)).headers;
  // `same-site` is not enough: a sibling subdomain gets even SameSite cookies sent.
  if (site) return site !== 'same-origin' && site !== 'none';
  // Browsers send that header only over HTTPS and to localhost.
  return origin !== undefined && origin.replace(/^https?:\/\//, '') !== host;
}
