import { All, Controller, Get, Module, Next, Options, Post, VersioningType } from '@nestjs/common';
import type { INestApplication, MiddlewareConsumer, Type } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Test } from '@nestjs/testing';
import supertest from 'supertest';
import { DataSource } from 'typeorm';
import { AdminController, CronAction, CronController, OrlojModule } from '../../src/core/index.js';
import type { OrlojOptions } from '../../src/core/index.js';
import { OrlojTestingModule } from '../../src/testing/index.js';
import { FastifyAdapter } from '../support/fastify.js';
import { createDatabase, onCleanup } from '../support/index.js';

const ADAPTERS = { Express: () => new ExpressAdapter(), Fastify: () => new FastifyAdapter() };
type Platform = keyof typeof ADAPTERS;
let dataSource: DataSource;

beforeAll(async () => {
  dataSource = await new DataSource((await createDatabase()).options).initialize();
  onCleanup(() => dataSource.destroy());
});

@AdminController('shop')
class ShopAdmin {
  @Get() show() {
    return { shop: true };
  }
}

@CronController('shop')
class ShopCron {
  @CronAction('sweep', { schedule: 'manual' }) sweep() {}
}

@Module({ controllers: [ShopAdmin, ShopCron] })
class ShopModule {
  configure(consumer: MiddlewareConsumer) {
    const mark = (_request: unknown, response: any, next: () => void) => {
      response.setHeader('X-Shop', 'yes');
      next();
    };
    consumer.apply(mark).forRoutes(ShopAdmin);
  }
}

/** The root module's controllers are mapped before Orloj's, and those of `last` after. */
async function build(platform: Platform, admin: OrlojOptions['admin'], root: Type[] = [], last: Type[] = []) {
  const providers = [{ provide: DataSource, useValue: dataSource }];
  const module = await Test.createTestingModule({
    imports: [
      { module: class Data {}, global: true, providers, exports: [DataSource] },
      OrlojModule.forRootAsync({ useFactory: async () => ({ admin }) }),
      OrlojTestingModule,
      ShopModule,
      { module: class Last {}, controllers: last },
    ],
    controllers: root,
  }).compile();
  const app: INestApplication = module.createNestApplication(ADAPTERS[platform](), { logger: false });
  onCleanup(() => app.close());
  return app;
}

async function listen(app: INestApplication) {
  await app.listen(0, '127.0.0.1');
  return supertest.agent(await app.getUrl()).auth('admin', { type: 'bearer' });
}

function hostRoute(route: MethodDecorator, options = {}) {
  @Controller(options)
  class Own {
    @route answer() {
      return 'host';
    }
  }
  return Own;
}

describe.each(['Express', 'Fastify'] as const)('admin.path on %s', (platform) => {
  it('moves every admin route of its own app, and none of another in the process', async () => {
    const plainApp = await build(platform, { token: 'admin' });
    const movedApp = await build(platform, { token: 'admin', path: '/internal/ops/' }, [hostRoute(Get('admin/me'))]);
    const [plain, moved] = await Promise.all([listen(plainApp), listen(movedApp.setGlobalPrefix('api'))]);

    await moved.get('/api/admin/me').expect(200, 'host');
    await moved.get('/api/admin/shop').expect(404);
    await moved.get('/api/internal/ops/shop').expect(200, { shop: true }).expect('X-Shop', 'yes');
    await moved.get('/api/internal/ops/tasks').auth('other', { type: 'bearer' }).expect(401);
    await moved.get('/api/internal/ops/ui/').redirects(1).expect(200).expect('Content-Type', /html/);
    const { body } = await moved.get('/api/internal/ops/openapi.json').expect(200);
    expect(body.servers).toEqual([{ url: '../..' }]);
    expect(body.paths['/internal/ops/tasks/run'].post).toMatchObject({ tags: ['tasks'], requestBody: {} });
    await plain.get('/admin/shop').expect(200, { shop: true });
    expect((await plain.get('/admin/openapi.json')).body.paths).toHaveProperty(['/admin/shop']);
  });
});

it.each(['', '/', 'a//b', ':tenant', '../up'])("refuses the admin.path '%s'", async (path) => {
  await expect(build('Express', { path })).rejects.toThrow('admin.path must be a path');
});

describe('a shadowed route', () => {
  it.each<[Platform, 'root' | 'last', MethodDecorator, RegExp]>([
    ['Express', 'root', Get('admin/me'), /GET \/admin\/me \(StatusController.me\).*\(Own.answer\).*admin\.path/],
    ['Express', 'root', Get('Admin/:page'), /because GET \/Admin\/:page/],
    ['Express', 'root', All('{*any}'), /list Own in a module that is imported last/],
    ['Express', 'root', Post('cron/*task'), /ALL \/cron\/shop\/sweep/],
    ['Express', 'last', Get('admin/jobs/stats'), /GET \/admin\/jobs\/stats \(Own.answer\) cannot be reached/],
    ['Fastify', 'last', Get('admin/jobs/:jobId'), /GET \/admin\/jobs\/:jobId.*admin\.path/],
  ])('stops the start: %s, %s, case %#', async (platform, place, route, message) => {
    const own = [hostRoute(route)];
    const app = await build(platform, {}, place === 'root' ? own : [], place === 'last' ? own : []);
    await expect(app.init()).rejects.toThrow(message);
  });

  it('is none of these, on Express', async () => {
    @Controller()
    class PassesOn {
      @Get('*any') pass(@Next() next: () => void) {
        next();
      }
    }
    const root = [
      PassesOn,
      ...[Get('admin/jobs/stats'), Post('admin/me'), Options('*any')].map((route) => hostRoute(route)),
      hostRoute(Get('admin/me'), { host: 'staff.example.com' }),
      hostRoute(Get('admin/me'), { version: '2' }),
    ];
    const app = await build('Express', { token: 'admin' }, root, [
      hostRoute(Get('admin/:page')),
      hostRoute(All('*any')),
    ]);
    const http = await listen(app.enableVersioning({ type: VersioningType.HEADER, header: 'X-Version' }));

    expect((await http.get('/admin/me')).body.actor).toBe('admin');
    for (const path of ['/admin/jobs/stats', '/admin/orders', '/anything']) await http.get(path).expect(200, 'host');
  });

  it('is none of these, on Fastify or under a version in the path', async () => {
    const wide = [Get('*'), Get('admin/:page')].map((route) => hostRoute(route));
    const fastify = await listen(await build('Fastify', { token: 'admin' }, wide));
    const app = await build('Express', { token: 'admin' }, [hostRoute(Get('admin/me'))]);
    const versioned = await listen(app.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }));

    for (const http of [fastify, versioned]) expect((await http.get('/admin/me')).body.actor).toBe('admin');
  });
});

it("leaves Orloj's routes out of the host's Swagger document", async () => {
  const { DocumentBuilder, SwaggerModule } = await import('@nestjs/swagger');
  const app = await build('Express', {}, [hostRoute(Get('orders'))]);

  const { paths } = SwaggerModule.createDocument(app, new DocumentBuilder().build());

  expect(Object.keys(paths)).toEqual(['/orders']);
});
