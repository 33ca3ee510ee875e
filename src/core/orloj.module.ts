import { ConfigurableModuleBuilder, type DynamicModule, Module, Optional, type Provider } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { AdminModule } from './admin/admin.module.js';
import { BatchesModule } from './batches/batches.module.js';
import { CronModule } from './cron/cron.module.js';
import { ORLOJ_DATA_SOURCE } from './database/database.js';
import { DatabaseModule } from './database/database.module.js';
import { provideDataSource } from './database/typeorm/data-source.provider.js';
import { HttpModule } from './http/http.module.js';
import { JobsModule } from './jobs/jobs.module.js';
import { SetUpChecks, WorkWindowModule } from './lifecycle.js';
import { LocksModule } from './locks/locks.module.js';
import { MaintenanceModule } from './maintenance/maintenance.module.js';
import { NotificationsModule } from './notifications/notifications.module.js';
import { OperationsModule } from './operations/operations.module.js';
import { FOREGROUND_ONLY, NO_MIGRATIONS, type OrlojOptions, Settings } from './options.js';
import { RuntimeModule } from './runtime/runtime.module.js';

interface Wiring {
  /** The name of the TypeORM data source to use. Default: the unnamed one. */
  dataSource?: string;
}

// Everything is in the dynamic part, so that a plain `imports: [OrlojModule]` elsewhere starts nothing a second time.
const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<OrlojOptions>()
  .setClassMethodName('forRoot')
  .setExtras<Wiring>({ dataSource: undefined }, (definition, { dataSource }) => ({
    ...definition,
    global: true,
    imports: [
      ...(definition.imports ?? []),
      DiscoveryModule,
      RuntimeModule,
      DatabaseModule,
      OperationsModule,
      LocksModule,
      NotificationsModule,
      BatchesModule,
      CronModule,
      JobsModule,
      MaintenanceModule,
      AdminModule,
      HttpModule,
      WorkWindowModule,
    ],
    providers: [...(definition.providers ?? []), SetUpChecks, provideDataSource(dataSource), provideSettings()],
    exports: [Settings, ORLOJ_DATA_SOURCE],
  }))
  .build();

/** Import it once, in the root module, with `forRoot` or `forRootAsync`. */
@Module({})
export class OrlojModule extends ConfigurableModuleClass {
  constructor(@Optional() settings?: Settings) {
    super();
    if (!settings) throw new Error('Import OrlojModule.forRoot() in the root module, not the bare OrlojModule.');
  }

  static forRoot(options: OrlojOptions & Wiring = {}): DynamicModule {
    return super.forRoot(options);
  }
}

function provideSettings(): Provider {
  return {
    provide: Settings,
    inject: [
      MODULE_OPTIONS_TOKEN,
      { token: FOREGROUND_ONLY, optional: true },
      { token: NO_MIGRATIONS, optional: true },
    ],
    useFactory: (options: OrlojOptions = {}, foregroundOnly: boolean = false, noMigrations: boolean = false) => {
      if (!('dataSource' in options))
        return new Settings(noMigrations ? { ...options, migrate: false } : options, foregroundOnly);
      throw new Error('OrlojModule.forRootAsync takes dataSource beside useFactory, not in what that returns.');
    },
  };
}
