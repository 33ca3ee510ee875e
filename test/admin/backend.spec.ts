import { DiscoveryService } from '@nestjs/core';
import { readFileSync, writeFileSync } from 'node:fs';
import { taskManual } from '../../src/core/cli/cron.commands.js';
import { TaskRegistry } from '../../src/core/cron/task.registry.js';
import { CronTokenGuard } from '../../src/core/index.js';
import { ADMIN_TOKEN, CRON_TOKEN, startBackend } from '../support/backend.js';
import type { TestBackend } from '../support/backend.js';
import { answerSchemasSource } from './answer-schemas.js';

const READ_TOKEN = 'test-read-token';

type Method = 'get' | 'post' | 'put' | 'patch' | 'delete';

let backend: TestBackend;
let routes: { method: Method; path: string }[];

beforeAll(async () => {
  backend = await startBackend({ env: { ADMIN_READ_TOKEN: READ_TOKEN } });
  // Express's own table, so that a route which went round Orloj's decorators is found too.
  const layers: { route?: { path: string; methods: object } }[] = backend.app.getHttpAdapter().getInstance()
    .router.stack;
  routes = layers
    .flatMap(({ route }) =>
      Object.keys(route?.methods ?? {}).map((method) => ({ method: method as Method, path: route!.path })),
    )
    // The dashboard's page holds no data, and is what asks for the token.
    .filter(({ path }) => /^\/admin/i.test(path) && !/^\/admin\/ui(\/|$)/.test(path));
});

/** The routes that answer the token with a status that the test does not expect. */
async function surprises(chosen: typeof routes, token: string | undefined, isExpected: (status: number) => boolean) {
  const found = [];
  for (const { method, path } of chosen) {
    const request = backend.http[method](path.replace(/:\w+/g, '1'));
    const { status } = await (token ? request.auth(token, { type: 'bearer' }) : request);
    if (!isExpected(status)) found.push(`${method} ${path}: ${status}`);
  }
  return found;
}

describe('every admin route in the router', () => {
  const writing = () => routes.filter(({ method }) => method !== 'get');

  it("includes the core's and each module's", () => {
    const areas = new Set(routes.map(({ path }) => path.split('/')[2]));
    expect([...areas]).toEqual(
      expect.arrayContaining(['tasks', 'jobs', 'metrics', 'eshop', 'bazaar', 'payment', 'system']),
    );
  });

  it.each([
    ['a missing token', undefined],
    ['the cron token', CRON_TOKEN],
  ])('refuses %s', async (_what, token) => {
    expect(await surprises(routes, token, (status) => status === 401)).toEqual([]);
  });

  it('refuses the read token if it writes, and admits it otherwise', async () => {
    const reading = routes.filter(({ method }) => method === 'get');
    expect(await surprises(writing(), READ_TOKEN, (status) => status === 403)).toEqual([]);
    expect(await surprises(reading, READ_TOKEN, (status) => [200, 400, 404].includes(status))).toEqual([]);
  });

  it('records who acted if it writes', async () => {
    await surprises(writing(), ADMIN_TOKEN, () => true);

    const { body } = await backend.admin.get('/admin/audit?actor=admin&limit=200').expect(200);
    const actions = writing().map(({ method, path }) => `${method.toUpperCase()} ${path.replace(/:\w+/g, '1')}`);
    expect(body.items.map(({ action }: any) => action).reverse()).toEqual(actions);
  });

  it('is in the OpenAPI document, whose references all resolve', async () => {
    const { body, text } = await backend.admin.get('/admin/openapi.json').expect(200);

    expect(routes.filter(({ method, path }) => !body.paths[path.replace(/:(\w+)/g, '{$1}')]?.[method])).toEqual([]);
    const referred = [...text.matchAll(/#\/components\/schemas\/([^"]+)/g)].map(([, name]) => name);
    expect(Object.keys(body.components.schemas)).toEqual(expect.arrayContaining(referred));
    expect(body.paths['/admin/runs'].get.parameters).toContainEqual({
      name: 'limit',
      in: 'query',
      required: false,
      schema: { type: 'number', minimum: 1, maximum: 200, default: 50 },
    });
  });
});

describe("the backend's cron controllers", () => {
  it('inject managers only, so that admin routes and tests reach the same logic', () => {
    const controllers = backend
      .get(DiscoveryService)
      .getControllers()
      .map(({ metatype }) => metatype!)
      .filter((controller) => Reflect.getMetadata('__guards__', controller)?.includes(CronTokenGuard));

    const injections = controllers.flatMap((controller) =>
      [
        ...(Reflect.getMetadata('design:paramtypes', controller) ?? []),
        ...(Reflect.getMetadata('self:properties_metadata', controller) ?? []).map(({ type }: any) => type),
      ].map((dependency) => `${controller.name}: ${dependency.name}`),
    );

    expect(injections).toContain('RateCron: RateManager');
    expect(injections.filter((injection) => !/: (?!EntityManager)\w+Manager$/.test(injection))).toEqual([]);
  });
});

it('describes uploads and nested input in the OpenAPI document', async () => {
  const { paths } = (await backend.admin.get('/admin/openapi.json')).body;
  const contentOf = (path: string) => paths[`/admin/eshop/${path}`].post.requestBody.content;

  for (const path of ['products/{sku}/images', 'imports', 'imports/dry-run']) {
    expect(contentOf(path)['multipart/form-data'].schema.required).toEqual(['file']);
  }
  expect(contentOf('orders')['application/json'].schema.properties.lines).toMatchObject({
    type: 'array',
    items: { properties: { sku: { type: 'string' }, quantity: { type: 'number', minimum: 1, default: 1 } } },
  });
});

it('describes every task', () => {
  const tasks = backend.get(TaskRegistry).all();
  expect(tasks.length).toBeGreaterThan(0);
  expect(tasks.filter(({ description }) => !description?.trim()).map(({ name }) => name)).toEqual([]);
});

it.each([
  ['docs/backend/tasks.md', () => `${taskManual(backend.get(TaskRegistry).all())}\n`],
  ['src/core/admin/openapi/answer-schemas.ts', answerSchemasSource],
])('has the generated %s up to date (run `npm run generate`)', (path, generate) => {
  const fresh = generate();
  if (process.env.UPDATE_GENERATED) writeFileSync(path, fresh);
  expect(readFileSync(path, 'utf8')).toBe(fresh);
});
