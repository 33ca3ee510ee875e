import { ConfigurableModuleBuilder, type DynamicModule, Module, Optional, type Provider } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { AdminApiModule } from './admin/admin-api.module.js';
import { provideDataSource } from './host/data-source.provider.js';
import { HostRoutes } from './host/host-routes.js';
import { SetUpChecks } from './host/set-up-checks.js';
import { ShadowCheckModule } from './host/shadow-check.module.js';
import { WorkWindowModule } from './host/work-window.module.js';
import { SERVICES } from './services.js';
import type { OrlojOptions } from './support/options.js';
import { FOREGROUND_ONLY, NO_MIGRATIONS, Settings } from './support/settings.js';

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
    imports: [...(definition.imports ?? []), DiscoveryModule, AdminApiModule, ShadowCheckModule, WorkWindowModule],
    providers: [
      ...(definition.providers ?? []),
      ...SERVICES,
      HostRoutes,
      SetUpChecks,
      provideDataSource(dataSource),
      provideSettings(),
    ],
    exports: [...SERVICES, Settings],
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
