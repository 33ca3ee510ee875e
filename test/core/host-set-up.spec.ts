import { jest } from '@jest/globals';
import { Controller, Injectable, Module, Post, SetMetadata } from '@nestjs/common';
import type { ModuleMetadata } from '@nestjs/common';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { getDataSourceToken, TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { CoreMigrations } from '../../src/core/database/migrations/core-migrations.js';
import { Transactions } from '../../src/core/database/transactions/transactions.js';
import {
  CronAction,
  CronController,
  Job,
  JobQueueGroup,
  Locked,
  OncePerCluster,
  OrlojModule,
} from '../../src/core/index.js';
import { OrlojTestingModule } from '../../src/testing/index.js';
import { startHostApp } from '../support/host-app.js';
import { createDatabase, onCleanup, waitFor } from '../support/index.js';
import type { TestDatabase } from '../support/index.js';

@CronController('shop')
class ShopCron {
  @CronAction('sweep', { schedule: 'manual' })
  sweep() {}
}

@Controller()
class LockedController {
  @Post() @Locked('recount') recount() {}
}

@Injectable()
class CronBelow {
  @OncePerCluster('below') @Cron('0 6 * * *') send() {}
}

@Injectable()
class CronAbove {
  @Cron('0 6 * * *') @OncePerCluster('above') send() {}
}

@Injectable()
class Accounts {}

@Injectable()
class StaffGuard {
  constructor(readonly accounts: Accounts) {}
  canActivate = () => true;
}

@Module({ imports: [OrlojModule] })
class FeatureWithBareImport {}

@Module({ imports: [OrlojModule.forRoot({ tablePrefix: 'other_' })] })
class FeatureWithOwnRoot {}

const quiet = { log() {}, warn() {}, error() {} };

describe('a mistake in the set-up', () => {
  let database: TestDatabase;
  let dataSource: DataSource;

  beforeAll(async () => {
    database = await createDatabase();
    dataSource = await new DataSource(database.options).initialize();
    onCleanup(() => dataSource.destroy());
  });

  /** Provides the data source as TypeOrmModule would, but leaves no pool behind when the app fails to start. */
  const providing = (value: object, name?: string) => {
    const provide = getDataSourceToken(name);
    return { module: class Data {}, global: true, providers: [{ provide, useValue: value }], exports: [provide] };
  };

  async function start(metadata: ModuleMetadata) {
    const app = await Test.createTestingModule(metadata).setLogger(quiet).compile();
    onCleanup(() => app.close().catch(() => {}));
    return app.init();
  }

  const orloj = (options = {}) => OrlojModule.forRoot({ cron: { schedules: false }, ...options });
  const installed = (options = {}) => [providing(dataSource), orloj(options)];
  const unconnected = (options = {}) => providing(new DataSource({ ...database.options, ...options }));

  it.each<[string, () => ModuleMetadata, string]>([
    ['no data source', () => ({ imports: [orloj()] }), 'Import TypeOrmModule.forRoot(…)'],
    [
      'a data source whose name Orloj was not given',
      () => ({ imports: [providing(dataSource, 'shop'), orloj()] }),
      "{ dataSource: 'name' }",
    ],
    [
      'a name that no data source has',
      () => ({ imports: installed({ dataSource: 'shpo' }) }),
      "the data source 'shpo'",
    ],
    [
      'the name in the wrong place of forRootAsync',
      () => ({
        imports: [
          providing(dataSource),
          OrlojModule.forRootAsync({ useFactory: () => ({ dataSource: 'shop' }) as {} }),
        ],
      }),
      'takes dataSource beside useFactory',
    ],
    [
      'another type of database',
      () => ({ imports: [providing({ options: { type: 'postgres' } }), orloj()] }),
      "of type 'mysql' or 'mariadb', not 'postgres'",
    ],
    [
      'a driver other than mysql2',
      () => ({ imports: [unconnected({ driver: { createPool() {} } }), orloj()] }),
      "{ connectorPackage: 'mysql2' }",
    ],
    ['a data source that connects later', () => ({ imports: [unconnected(), orloj()] }), 'Remove manualInitialization'],
    ['forRoot twice', () => ({ imports: [...installed(), FeatureWithOwnRoot] }), 'imported twice'],
    ['no forRoot', () => ({ imports: [providing(dataSource), OrlojModule] }), 'Import OrlojModule.forRoot()'],
    [
      'a cron controller under providers',
      () => ({ imports: installed(), providers: [ShopCron] }),
      "ShopCron is a @CronController. List it under its module's controllers",
    ],
    ['a cron controller without OrlojModule', () => ({ controllers: [ShopCron] }), 'need OrlojModule.forRoot()'],
    ['@Locked without OrlojModule', () => ({ controllers: [LockedController] }), 'need OrlojModule.forRoot()'],
    [
      '@OncePerCluster above @Cron without OrlojModule',
      () => ({ imports: [ScheduleModule.forRoot()], providers: [CronBelow] }),
      "@OncePerCluster('below') needs OrlojModule.forRoot()",
    ],
    [
      '@OncePerCluster below @Cron without OrlojModule',
      () => ({ imports: [ScheduleModule.forRoot()], providers: [CronAbove] }),
      "@OncePerCluster('above') needs OrlojModule.forRoot()",
    ],
    [
      'a decorator factory for markPublic',
      () => ({ imports: installed({ markPublic: () => SetMetadata('public', true) }), controllers: [ShopCron] }),
      'Write Public(), not Public',
    ],
    [
      'an admin guard whose dependencies nothing provides',
      () => ({ imports: installed({ admin: { guard: StaffGuard } }) }),
      'cannot make its admin.guard, StaffGuard. List it under the providers',
    ],
  ])('stops the start and says how to mend it: %s', async (_mistake, metadata, advice) => {
    await expect(start(metadata())).rejects.toThrow(advice);
  });

  it('stops the start while migrations are pending with migrate: false, but lets a command run them', async () => {
    const imports = () => [TypeOrmModule.forRoot(database.options), orloj({ migrate: false, tablePrefix: 'late_' })];
    const refused = start({ imports: installed({ migrate: false, tablePrefix: 'late_' }) });
    await expect(refused).rejects.toThrow('Run the `migrate` command');

    const command = await start({ imports: [...imports(), OrlojTestingModule] });
    await command.get(CoreMigrations).run();

    await expect(start({ imports: imports() })).resolves.toBeDefined();
  });

  it('does not include a bare import beside forRoot, or an admin guard that its own module provides', async () => {
    const host = startHostApp({
      imports: [FeatureWithBareImport],
      controllers: [ShopCron],
      providers: [Accounts, StaffGuard],
      orloj: { admin: { guard: StaffGuard } },
    });
    await (await host).cron('shop/sweep').expect(200, { status: 'ok' });
  });

  it('is told in the log when it is a forgotten enableShutdownHooks', async () => {
    const env = jest.replaceProperty(process.env, 'NODE_ENV', 'production');
    onCleanup(() => env.restore());

    const { logs } = await startHostApp();

    const advice = () => logs.filter((line) => line.includes('Call app.enableShutdownHooks()'));
    await waitFor(() => advice().length > 0);
    expect(advice()).toEqual([expect.stringMatching(/^warn/)]);
  });
});

it("lets an app inject the public classes, from its first hook on, and none of Orloj's own", async () => {
  @Job('early')
  class Early {}

  @Injectable()
  class Seeder {
    constructor(private readonly jobs: JobQueueGroup) {}
    onModuleInit = () => this.jobs.push(Early, {});
  }
  @Module({ providers: [Seeder] })
  class Deep {}
  @Module({ imports: [Deep] })
  class Shop {}

  const host = await startHostApp({ imports: [Shop] });
  expect(await host.get(JobQueueGroup).get(Early).getSize()).toBe(1);

  const prying = { provide: 'prying', inject: [Transactions], useFactory: () => true };
  await expect(startHostApp({ providers: [prying] })).rejects.toThrow(/can't resolve dependencies/);
});
