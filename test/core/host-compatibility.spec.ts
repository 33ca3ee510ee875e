import {
  Catch,
  Controller,
  Get,
  Injectable,
  NotFoundException,
  Param,
  Post,
  Query,
  Redirect,
  Res,
  SetMetadata,
  Sse,
  StreamableFile,
  UnauthorizedException,
  UseInterceptors,
  ValidationPipe,
  VersioningType,
} from '@nestjs/common';
import type { ArgumentsHost, CallHandler, ExecutionContext, INestApplication } from '@nestjs/common';
import {
  APP_FILTER,
  APP_GUARD,
  APP_INTERCEPTOR,
  ExternalContextCreator,
  HttpAdapterHost,
  Reflector,
} from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Test } from '@nestjs/testing';
import { getDataSourceToken, InjectDataSource, TypeOrmModule } from '@nestjs/typeorm';
import { Type } from 'class-transformer';
import { IsInt } from 'class-validator';
import { Readable } from 'node:stream';
import { concat, from, lastValueFrom, map, NEVER, of, toArray } from 'rxjs';
import supertest from 'supertest';
import { DataSource } from 'typeorm';
import {
  AdminController,
  CronAction,
  CronController,
  CronError,
  Job,
  JobQueueGroup,
  Locked,
  OperationInterceptor,
  OrlojModule,
  UnitOfWork,
} from '../../src/core/index.js';
import type { CronRun, OrlojOptions } from '../../src/core/index.js';
import { OrlojTester, OrlojTestingModule } from '../../src/testing/index.js';
import { FastifyAdapter } from '../support/fastify.js';
import { createDatabase, onCleanup } from '../support/index.js';

const Public = () => SetMetadata('isPublic', true);
const reported: string[] = [];

@Injectable()
class SignInGuard {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext) {
    if (context.getType() !== 'http') return true;
    if (this.reflector.getAllAndOverride('isPublic', [context.getHandler(), context.getClass()])) return true;
    const request = context.switchToHttp().getRequest();
    if (request.headers.authorization !== 'Bearer jwt') throw new UnauthorizedException();
    request.user = { id: 7 };
    return true;
  }
}

class StaffGuard {
  canActivate = (context: ExecutionContext) => context.switchToHttp().getRequest().user?.id === 7;
}

/** Wraps answers, and does what a request's `X-Do` header asks for. */
@Injectable()
class HostInterceptor {
  constructor(@InjectDataSource('shop') private readonly dataSource: DataSource) {}

  intercept(context: ExecutionContext, next: CallHandler) {
    const wish = context.getType() === 'http' && context.switchToHttp().getRequest().headers['x-do'];
    if (wish === 'cache') return of({ status: 'ok' });
    if (wish === 'transaction') return from(this.dataSource.transaction(() => lastValueFrom(next.handle())));
    return next.handle().pipe(map((data) => (data?.wrapMe || data?.status ? { data } : data)));
  }
}

@Catch()
class HostFilter {
  constructor(private readonly host: HttpAdapterHost) {}

  catch(error: any, host: ArgumentsHost) {
    reported.push(error.message);
    this.host.httpAdapter.reply(host.switchToHttp().getResponse(), { oops: true }, error.getStatus?.() ?? 500);
  }
}

class Days {
  @Type(() => Number) @IsInt() days!: number;
}

@Job('remind')
class Remind {
  @IsInt() id!: number;
}

@Controller('shop')
class ShopController {
  constructor(@InjectDataSource('shop') private readonly dataSource: DataSource) {}

  @Get('days') days(@Query() query: Days) {
    return { wrapMe: query.days };
  }

  @Get('missing') missing() {
    throw new NotFoundException();
  }

  @Get('file') file() {
    return new StreamableFile(Readable.from(['one,', 'two']), { type: 'text/csv' });
  }

  @Get('later') later(@Res() response: any) {
    setImmediate(() => response.status(202).send('later'));
  }

  @Get('away') @Redirect('/elsewhere', 307) away() {}

  @Get('observable') observable() {
    return of('first', 'last');
  }

  @Sse('events') events() {
    return of({ data: 'one' }, { data: 'two' });
  }

  @Sse('endless') endless() {
    return concat(of({ data: 'hello' }), NEVER);
  }

  /** Its transaction outlives the request, and is committed by the next. */
  @Get('begin') async begin() {
    this.runner = this.dataSource.createQueryRunner();
    await this.runner.startTransaction();
    await this.runner.query('INSERT INTO marks VALUES (1)');
  }

  @Get('commit') async commit() {
    const before = await this.dataSource.query('SELECT * FROM marks');
    await this.runner!.commitTransaction();
    await this.runner!.release();
    return { before, after: await this.dataSource.query('SELECT * FROM marks') };
  }

  private runner?: ReturnType<DataSource['createQueryRunner']>;
}

// Applied once more, the interceptor must change nothing.
@UseInterceptors(OperationInterceptor)
@Controller('orders')
class OrderController {
  constructor(private readonly jobs: JobQueueGroup) {}

  @Post('recount') @Locked('recount') recount() {
    return { wrapMe: 1 };
  }

  @Post(':id/locked') @Locked('remind') remindUnderLock(@Param('id') id: number) {
    return this.remind(id);
  }

  @Post(':id') async remind(@Param('id') id: number) {
    await this.jobs.push(Remind, { id });
    if (id < 0) throw new Error('Refused.');
  }
}

@CronController('shop')
class ShopCron {
  @CronAction('purge', { schedule: 'manual', params: Days })
  purge({ params: { days } }: CronRun<Days>) {
    if (days === 0) throw new CronError('Nothing to purge.', 422);
    if (days < 0) throw new Error('A fault in the task.');
    return { days };
  }
}

@UseInterceptors(OperationInterceptor)
@AdminController('shop')
class ShopAdmin {
  @Get() show(@Query() { days }: Days) {
    return { wrapMe: days };
  }
}

const ADAPTERS = { Express: () => new ExpressAdapter(), Fastify: () => new FastifyAdapter() };

/** An app with a prefix, versions, a named data source and one global enhancer of each kind. */
async function startHost(platform: keyof typeof ADAPTERS, orloj?: OrlojOptions, intercepts = true) {
  const database = await createDatabase();
  await database.query('CREATE TABLE marks (id INT PRIMARY KEY)');
  const install = () => [
    OrlojModule.forRootAsync({ dataSource: 'shop', useFactory: async () => orloj! }),
    OrlojTestingModule,
  ];
  const module = await Test.createTestingModule({
    imports: [
      TypeOrmModule.forRoot({ ...database.options, name: 'shop', isolationLevel: 'READ COMMITTED' }),
      ...(orloj ? install() : []),
    ],
    controllers: [ShopController, ...(orloj ? [OrderController, ShopCron, ShopAdmin] : [])],
    providers: [
      { provide: APP_GUARD, useClass: SignInGuard },
      ...(intercepts ? [{ provide: APP_INTERCEPTOR, useClass: HostInterceptor }] : []),
      { provide: APP_FILTER, useClass: HostFilter },
    ],
  }).compile();
  const app: INestApplication = module.createNestApplication(ADAPTERS[platform](), { logger: false });
  onCleanup(() => app.close());
  app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
  app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }));
  await app.listen(0, '127.0.0.1');
  const url = `${await app.getUrl()}/api`;
  return { app, url, database, as: (token: string) => supertest.agent(url).auth(token, { type: 'bearer' }) };
}

type Host = Awaited<ReturnType<typeof startHost>>;

// First, because marking a route public lasts for the process.
it("leaves the admin routes behind the host's global guard when they use the host's sign-in", async () => {
  const host = await startHost('Express', { markPublic: Public(), admin: { guard: StaffGuard } });

  await host.as('jwt').get('/admin/shop?days=1').expect(200);
  await host.as('other').get('/admin/shop?days=1').expect(401);
});

describe.each(['Express', 'Fastify'] as const)('in a host on %s', (platform) => {
  let host: Host;

  beforeAll(async () => {
    host = await startHost(platform, { markPublic: Public(), cron: { token: 'cron' }, admin: { token: 'admin' } });
  });

  it.each([
    ['an interceptor', true],
    ['no interceptor', false],
  ])("answers on the host's own routes, with %s, exactly as the same app does without Orloj", async (_, intercepts) => {
    const bare = await startHost(platform, undefined, intercepts);
    const own = intercepts ? host : await startHost(platform, {}, false);
    const routes = 'days?days=2 days?days=x missing file later away observable events begin commit'.split(' ');
    const answersOf = async ({ url }: Host) => {
      const answers = [];
      for (const [route, token] of [...routes.map((route) => [route, 'jwt']), ['file', 'cron'], ['file', 'admin']]) {
        const headers = { authorization: `Bearer ${token}` };
        const response = await fetch(`${url}/v1/shop/${route}`, { headers, redirect: 'manual' });
        const { date: _date, ...rest } = Object.fromEntries(response.headers);
        answers.push({ status: response.status, headers: rest, text: await response.text() });
      }
      return answers;
    };

    const answers = await answersOf(own);

    expect(answers).toEqual(await answersOf(bare));
    expect(answers.map(({ status }) => status)).toEqual([200, 400, 404, 200, 202, 307, 200, 200, 200, 200, 401, 401]);
    expect(JSON.parse(answers[9]!.text)).toEqual({ before: [], after: [{ id: 1 }] });
  });

  it('sends the events of a stream that has not ended', async () => {
    const response = await fetch(`${host.url}/v1/shop/endless`, { headers: { authorization: 'Bearer jwt' } });
    let text = '';
    for await (const chunk of response.body!) if ((text += Buffer.from(chunk).toString()).includes('hello')) break;
    expect(text).toContain('data: hello');
  });

  it('serves its own routes under the prefix, with no version, to their own tokens alone', async () => {
    await host.as('cron').get('/cron/shop/purge?days=3').expect(200);
    await host.as('').get('/cron/shop/purge?days=3&token=cron').expect(200);
    await host.as('cron').head('/cron/shop/purge?days=3').expect(405);
    await host.as('jwt').get('/cron/shop/purge?days=3').expect(403);
    await host.as('admin').get('/admin/shop?days=3').expect(200);
    await host.as('jwt').get('/admin/shop?days=3').expect(401);
  });

  it("keeps its answers and errors in their documented shape, and leaves a @Locked route's to the host", async () => {
    const cron = host.as('cron');
    await cron.post('/cron/shop/purge').send({ days: 3 }).expect(200, { status: 'ok', days: 3 });
    await cron.get('/cron/shop/purge?days=0').expect(422, { status: 'error', message: 'Nothing to purge.' });
    await host.as('admin').get('/admin/shop?days=3').expect(200, { wrapMe: 3 });
    await host
      .as('jwt')
      .post('/v1/orders/recount')
      .expect(201, { data: { wrapMe: 1 } });
  });

  it('serves the admin API, its audit and its metrics', async () => {
    const admin = host.as('admin');
    await admin.post('/admin/tasks/resume').send({ task: 'shop/purge' }).expect(200);
    await admin.post('/admin/jobs/1/retry').expect(404);

    expect((await admin.get('/admin/audit?limit=2')).body.items).toMatchObject([
      { action: 'POST /api/admin/jobs/1/retry', status: 404 },
      { actor: 'admin', input: { task: 'shop/purge' }, status: 200 },
    ]);
    await admin
      .get('/admin/metrics')
      .expect('Content-Type', /^text\/plain/)
      .expect(/^# HELP orloj_/);
  });

  it("serves the dashboard, and the admin API through the host's pipe", async () => {
    const admin = host.as('admin');
    await host.as('').get('/admin/ui').expect(200).expect('Content-Type', /html/);

    const run = await admin.post('/admin/tasks/run').send({ task: 'shop/purge', params: { days: 2 } });
    expect(run.body).toMatchObject({ status: 'ok' });
    const { body } = await admin.get('/admin/runs?limit=1').expect(200);
    expect(body.items).toMatchObject([{ task: 'shop/purge', trigger: 'admin' }]);
    await admin.get(`/admin/runs/${body.items[0].id}`).expect(200);
    expect((await admin.get('/admin/metrics').expect(200)).text).toMatch(/^# HELP/);
  });

  it("hands a task's unexpected exception to the host's filter", async () => {
    await host.as('cron').get('/cron/shop/purge?days=-1').expect(500, { oops: true });
    expect(reported.at(-1)).toBe('A fault in the task.');
  });

  it('fails loudly when a cache answers in place of a task', async () => {
    await host.as('cron').get('/cron/shop/purge?days=3').set('X-Do', 'cache').expect(500);
    expect(reported.at(-1)).toContain('answered in place of ShopCron.purge');
  });

  it('pushes in the transaction that a global interceptor opens around the handler', async () => {
    await host.as('jwt').post('/v1/orders/1').set('X-Do', 'transaction').expect(201);
    await host.as('jwt').post('/v1/orders/-1').set('X-Do', 'transaction').expect(500);
    await host.as('jwt').post('/v1/orders/2/locked').set('X-Do', 'transaction').expect(201);
    await host.as('jwt').post('/v1/orders/-2/locked').set('X-Do', 'transaction').expect(500);

    expect(await host.app.get(OrlojTester).pushed(Remind)).toEqual([{ id: 1 }, { id: 2 }]);
  });

  it('passes over a handler outside HTTP, such as a resolver that streams', async () => {
    class Resolver {
      count = () => of(1, 2, 3);
    }
    const resolver = new Resolver();
    const creator = host.app.get(ExternalContextCreator);
    const rest = [undefined, undefined, undefined, undefined, undefined, 'rpc'] as const;
    const handler = creator.create(resolver, resolver.count, 'count', ...rest);
    const [outermost] = (host.app as any).config.getGlobalInterceptors();
    const context = { getType: () => 'graphql', getClass: () => Resolver, getHandler: () => resolver.count };

    expect(await handler({}, {})).toBe(3);
    expect(await lastValueFrom(outermost.intercept(context, { handle: resolver.count }).pipe(toArray()))).toEqual([
      1, 2, 3,
    ]);
  });

  it("opens its transactions at the data source's isolation level", async () => {
    const dataSource = host.app.get<DataSource>(getDataSourceToken('shop'));
    const count = async () => (await dataSource.query('SELECT id FROM marks')).length;

    const seen = await host.app.get(UnitOfWork).transaction(async () => {
      const before = await count();
      await host.database.query('INSERT INTO marks VALUES (2)');
      return (await count()) - before;
    });

    expect(seen).toBe(1);
  });
});
