import {
  type CanActivate,
  type ExecutionContext,
  ForbiddenException,
  Injectable,
  Optional,
  UnauthorizedException,
} from '@nestjs/common';
import { assertInstalled } from '../http/own-routes.js';
import { bearerTokens, type HttpRequest, matchesSecret, requestOf, responseOf, setActor } from '../http/request.js';
import { Settings } from '../options.js';
import { isAction } from './admin.metadata.js';
import { HostGuard } from './host-guard.js';

export const READER = 'reader';

/** Admits the admin token, the read token for reading, and whoever the host's own guard admits. */
@Injectable()
export class AdminGuard implements CanActivate {
  constructor(
    @Optional() private readonly settings: Settings,
    @Optional() private readonly hostGuard: HostGuard,
  ) {
    assertInstalled(settings);
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = requestOf(context);
    const response = responseOf(context).setHeader('Cache-Control', 'no-store');
    const actor = this.holderOfToken(request);
    if (!actor && this.settings.admin?.guard) return this.hostGuard.admits(context);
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
}
