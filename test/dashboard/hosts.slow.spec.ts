import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Browser } from 'playwright-core';
import { newTab, startBrowser } from '../support/browser.js';
import { FastifyAdapter } from '../support/fastify.js';
import { startHostApp } from '../support/host-app.js';
import { onCleanup } from '../support/index.js';
import { SHOP } from './shop.js';

@Injectable()
class CookieGuard implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    request.user = { id: 7 };
    return request.headers.cookie === 'session=operator';
  }
}

describe('the dashboard in a host', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });

  it.each([
    ['Express', () => new ExpressAdapter(), 'admin'],
    ['Fastify', () => new FastifyAdapter(), 'internal/ops'],
    ['a lenient Fastify', () => new FastifyAdapter({ routerOptions: { ignoreTrailingSlash: true } }), 'admin'],
  ])('works on %s under a global prefix, with and without a trailing slash', async (_name, newAdapter, adminPath) => {
    const host = await startHostApp({
      ...SHOP,
      adapter: newAdapter(),
      orloj: { admin: { token: 'admin-token', path: adminPath } },
      configure: (app) => app.setGlobalPrefix('api/v1'),
    });

    for (const path of ['ui', 'ui/']) {
      const { page, complaints } = await newTab(browser);
      await page.goto(`${host.url}/api/v1/${adminPath}/${path}#token=admin-token`);
      await page.getByRole('link', { name: 'Tasks', exact: true }).click();
      await page.getByRole('button', { name: 'Run now: shop/purge' }).click();
      await page.getByRole('dialog').getByRole('button', { name: 'Run now' }).click();
      await page.getByText('shop/purge succeeded.').waitFor();
      expect(complaints).toEqual([]);
    }
  });

  it('is not served without the admin option', async () => {
    const host = await startHostApp();

    await host.http.get('/admin/ui').expect(404);
  });

  it("signs in by the host's cookie, which a page on another origin cannot act with", async () => {
    const host = await startHostApp({ ...SHOP, orloj: { admin: { guard: CookieGuard } } });
    const { page } = await newTab(browser);
    const read = async (path: string) => (await host.http.get(`/admin/${path}`).set('Cookie', 'session=operator')).body;

    await page.goto(`${host.url}/admin/ui#/tasks`);
    await page.getByText('Sign in to your application').waitFor();
    await page.context().addCookies([{ name: 'session', value: 'operator', url: host.url }]);
    await page.getByRole('button', { name: 'Pause: shop/send' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Pause' }).click();
    await page.getByText('shop/send is paused.').waitFor();
    expect((await read('tasks/one?task=shop/send')).paused.by).toBe('user:7');

    // Another port is the same site, so the browser sends the cookie, as it would from a sibling subdomain.
    const form = `<form method="post" action="${host.url}/admin/tasks/resume"><button name="task" value="shop/send">`;
    await page.goto(await servePage(form));
    const [answer] = await Promise.all([page.waitForResponse(/resume/), page.getByRole('button').click()]);

    expect(await answer.request().headerValue('cookie')).toBe('session=operator');
    expect(answer.status()).toBe(403);
    expect(await read('tasks/one?task=shop/send')).toMatchObject({ state: 'paused' });

    // Over plain HTTP to another machine, a browser names only the origin.
    const resumeFrom = (origin: string) =>
      host.http.post('/admin/tasks/resume').set({ origin, cookie: 'session=operator' }).send({ task: 'shop/send' });
    await resumeFrom('http://other.test').expect(403);
    await resumeFrom('null').expect(403);
    await resumeFrom(host.url).expect(200);
  });
});

async function servePage(html: string) {
  const server = createServer((_request, response) => response.setHeader('Content-Type', 'text/html').end(html));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
