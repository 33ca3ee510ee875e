import {
  type CanActivate,
  type ExecutionContext,
  ForbiddenException,
  Injectable,
  type OnModuleInit,
  type Type,
} from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import type { IncomingMessage } from 'node:http';
import { isObservable, lastValueFrom } from 'rxjs';
import { bearerTokens, type HttpRequest, requestOf, setActor } from '../http/request.js';
import { Settings } from '../options.js';
import { isAction } from './admin.metadata.js';

/** Where sign-in libraries keep the name of `request.user`. */
const USER_KEYS = ['id', 'sub', 'userId', 'username', 'email'];

/** The host's own sign-in. It is built at start, so that a missing dependency stops the app and not a request. */
@Injectable()
export class HostGuard implements OnModuleInit {
  private guard?: CanActivate;

  constructor(
    private readonly settings: Settings,
    private readonly moduleRef: ModuleRef,
    private readonly modules: ModulesContainer,
  ) {}

  async onModuleInit(): Promise<void> {
    const type = this.settings.admin?.guard;
    if (type) this.guard = await this.instanceOf(type);
  }

  async admits(context: ExecutionContext): Promise<boolean> {
    const request = requestOf(context);
    if (isAction(request) && ridesOnCookies(request)) throw new ForbiddenException('Another site may not act here.');
    const verdict = await this.guard?.canActivate(context);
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
