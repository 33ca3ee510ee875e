import {
  type CanActivate,
  type ExecutionContext,
  ForbiddenException,
  Injectable,
  MethodNotAllowedException,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { findProvider, type Provided } from '../http/own-routes.js';
import { bearerTokens, matchesSecret, requestOf, responseOf, setActor } from '../http/request.js';
import { Settings } from '../options.js';

/** Admits a GET or POST that carries the cron token exactly once, in `?token=` or as a bearer token. */
@Injectable()
export class CronTokenGuard implements CanActivate {
  private readonly settings: Provided<Settings>;

  constructor(modules: ModulesContainer) {
    this.settings = findProvider(modules, Settings);
  }

  canActivate(context: ExecutionContext): boolean {
    const request = requestOf(context);
    const response = responseOf(context).setHeader('Cache-Control', 'no-store');
    if (request.method !== 'GET' && request.method !== 'POST') {
      response.setHeader('Allow', 'GET, POST');
      throw new MethodNotAllowedException({ status: 'error', message: 'A task runs by GET or POST.' });
    }

    const [token, ...repeats] = [request.query['token'] ?? [], bearerTokens(request)].flat();
    if (typeof token !== 'string' || repeats.length > 0 || !matchesSecret(token, this.settings.instance.cron.token)) {
      throw new ForbiddenException({ status: 'error', message: 'The cron token is wrong, missing or given twice.' });
    }
    setActor(request, 'system');
    return true;
  }
}
