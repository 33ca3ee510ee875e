import { Get, type OnModuleInit, Res } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { OwnController } from '../../http/own-routes.js';
import { Settings } from '../../options.js';
import { ICON, SCRIPT, STYLE } from './bundle.generated.js';

const hashOf = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

const POLICY = [
  "default-src 'none'",
  `script-src ${hashOf(SCRIPT)}`,
  `style-src ${hashOf(STYLE)}`,
  'img-src data:',
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With these, the browser itself refuses to read any string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const DASHBOARD_HEADERS: Readonly<Record<string, string>> = {
  'Content-Type': 'text/html; charset=utf-8',
  'Content-Security-Policy': POLICY.join('; '),
  'Cache-Control': 'no-cache',
  'Referrer-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
};

/** One document that names no other file, so it works at any address. It holds no data. */
function dashboardPage(signIn: 'token' | 'host'): string {
  return `<!doctype html>
<html lang="en" data-sign-in="${signIn}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>Orloj</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${STYLE}</style>
</head>
<body>
<noscript>The Orloj dashboard needs JavaScript.</noscript>
<script>${SCRIPT}</script>
</body>
</html>
`;
}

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
