import { cpSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import type { Type } from '@nestjs/common';
import { createConnection } from 'mysql2/promise';
import { Clock } from '../../src/core/index.js';
import { startBackend } from '../support/backend.js';
import { createDatabase, createTempDir } from '../support/index.js';

export const FORMAT_1 = 'test/stored-data/format-1';

const dump = readFileSync(`${FORMAT_1}/tables.sql`, 'utf8');
const writtenAt = Date.parse(/^-- Written at (\S+)/.exec(dump)![1]!);

/** Starts a minute after the dump was written, so that what is due in it does not depend on today's date. */
class ClockOfTheDump extends Clock {
  private readonly shift = writtenAt + 60_000 - Date.now();

  override now(): Date {
    return new Date(super.now().getTime() + this.shift);
  }

  override sqlIn(milliseconds: number): string {
    return super.sqlIn(milliseconds + this.shift);
  }
}

/** The database and DATA_DIR as the first release left them. `upgrade` migrates them and starts today's backend. */
export async function loadFormat1() {
  const database = await createDatabase();
  const connection = await createConnection({ uri: database.url, multipleStatements: true });
  await connection.query(dump).finally(() => connection.end());
  // Heartbeats keep the server's time, and not the clock's.
  await database.query('UPDATE cms_job_workers SET heartbeat_at = UTC_TIMESTAMP(3) - INTERVAL 1 MINUTE');

  const dataDir = createTempDir();
  cpSync(`${FORMAT_1}/files`, dataDir, { recursive: true });
  // The import waits for a file that has just changed.
  for (const file of readdirSync(join(dataDir, 'import'))) utimesSync(join(dataDir, 'import', file), 0, 0);

  const upgrade = (host: Type, env: Record<string, string> = {}) =>
    startBackend({
      database,
      env: { DATA_DIR: dataDir, ESHOP_DELIVERY: 'CESKA_POSTA:99', ...env },
      imports: [host],
      override: (builder) => builder.overrideProvider(Clock).useClass(ClockOfTheDump),
    });
  return { database, dataDir, upgrade };
}
