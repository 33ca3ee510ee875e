import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Settings } from '../options.js';
import { CLOSING, Events } from '../runtime/events.js';
import { Shutdown } from '../runtime/shutdown.js';
import { NamedLocks } from './connections.js';
import { Database } from './database.js';
import { CoreMigrations } from './migrations/core-migrations.js';
import { beforePoolCloses } from './typeorm/driver.js';

/** Migrates at start. At the end it lets the last requests' work finish, then closes the connections outside the pool. */
@Injectable()
export class DatabaseLifecycle implements OnApplicationShutdown {
  private closing?: Promise<void>;

  constructor(
    database: Database,
    private readonly settings: Settings,
    private readonly migrations: CoreMigrations,
    private readonly namedLocks: NamedLocks,
    private readonly shutdown: Shutdown,
    private readonly events: Events,
  ) {
    beforePoolCloses(database.dataSource, () => this.onApplicationShutdown());
  }

  async migrate(): Promise<void> {
    if (this.settings.migrate) await this.migrations.run();
    // A command may be there to run the migrations, or to report them.
    else if (!this.settings.foregroundOnly) await this.migrations.assertNonePending();
  }

  onApplicationShutdown(): Promise<void> {
    return (this.closing ??= this.close());
  }

  private async close(): Promise<void> {
    await this.shutdown.drain();
    this.events.emit(CLOSING, undefined);
    await this.shutdown.drain();
    await this.namedLocks.connection.close();
  }
}
