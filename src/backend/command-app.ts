import type { Type } from '@nestjs/common';
import { AppModule } from '../app.module.js';
import { appFrom, type AppNeeds } from '../core/index.js';
import { BackendSettings } from '../settings/backend.settings.js';
import { readSettings } from '../settings/read-settings.js';
import { migrate } from './migrate.js';

/** The root module, once the modules' tables are up to date. The core sees to its own as it starts. */
export async function migratedApp(needs: AppNeeds): Promise<Type> {
  if (!needs.migrate) return AppModule;
  for (const name of await migrate(readSettings(BackendSettings))) console.error(`Migrated ${name}`);
  return AppModule;
}

/** Runs a command on the backend with no HTTP, schedules or worker. */
export const withApp = appFrom(migratedApp);
