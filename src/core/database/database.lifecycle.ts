import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { Settings } from '../support/settings.js';
import { Shutdown } from '../support/shutdown.js';
import { CoreMigrations } from './core-migrations.js';
import { Database } from './database.js';
import { NamedLocks } from './named-locks.js';
import { beforePoolCloses } from './typeorm/driver.js';

/** Migrates at start. At the end it lets the last requests' work finish, then closes the connections outside the pool. */
@Injectable()
export class DatabaseLifecycle implements OnModuleInit, OnApplicationShutdown {
  private readonly closeHooks: (() => Promise<void>)[] = [];
  private closing?: Promise<void>;

  constructor(
    database: Database,
    private readonly settings: Settings,
    private readonly migrations: CoreMigrations,
    private readonly namedLocks: NamedLocks,
    private readonly shutdown: Shutdown,
  ) {
    beforePoolCloses(database.dataSource, () => this.onApplicationShutdown());
  }

  /** The hook runs when all work has finished and the database can still be reached. */
  beforeClose(hook: () => Promise<void>): void {
    this.closeHooks.push(hook);
  }

  async onModuleInit(): Promise<void> {
    if (this.settings.migrate) await this.migrations.run();
    // A command may be there to run the migrations, or to report them.
    else if (!this.settings.foregroundOnly) await this.migrations.assertNonePending();
  }

  onApplicationShutdown(): Promise<void> {
    return (this.closing ??= this.close());
  }

  private async close(): Promise<void> {
    await this.shutdown.drain();
    for (const hook of this.closeHooks) this.shutdown.background('Closing', hook());
    await this.shutdown.drain();
    await this.namedLocks.connection.close();
  }
}
