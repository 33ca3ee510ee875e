import { Get, type OnModuleInit, Res } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import { posix } from 'node:path';
import { OwnController } from '../../http/own-routes.js';
import { Settings } from '../../options.js';
import { DASHBOARD_HEADERS, dashboardPage } from './dashboard.page.js';

const PATH = 'ui';

/** Serves the page to anyone: a browser cannot send a token before the page has asked for one. */
@OwnController('page', PATH)
export class DashboardController implements OnModuleInit {
  constructor(
    private readonly settings: Settings,
    private readonly host: HttpAdapterHost,
    private readonly config: ApplicationConfig,
  ) {}

  @Get()
  show(@Res() response: unknown): void {
    const { httpAdapter } = this.host;
    for (const [name, value] of Object.entries(DASHBOARD_HEADERS)) httpAdapter.setHeader(response, name, value);
    httpAdapter.reply(response, dashboardPage(this.settings.admin?.guard ? 'host' : 'token'), 200);
  }

  // Fastify takes a trailing slash for another route, and Nest cannot declare one with it. A wildcard, unlike the
  // bare slash, is no duplicate where the host has set `ignoreTrailingSlash`.
  onModuleInit(): void {
    const { httpAdapter } = this.host;
    if (!this.settings.admin || httpAdapter?.getType() !== 'fastify') return;
    const withSlash = posix.join('/', this.config.getGlobalPrefix(), this.settings.adminPath, PATH, '*');
    httpAdapter.get(withSlash, (_request: unknown, response: unknown) => {
      httpAdapter.redirect(response, 302, '../ui');
    });
  }
}
