import { transpile } from './transpile.js';

export default async function globalSetup() {
  await transpile(['ormconfig.ts', 'src', 'test']);
  if (process.env.TEST_DATABASE_URL) return;

  const { PrivateDatabaseServer } = await import('../../.build/src/testing/database/index.js');
  globalThis.databaseServer = await PrivateDatabaseServer.start({
    args: [
      '--innodb-flush-log-at-trx-commit=0',
      '--loose-debug-no-sync',
      '--skip-log-bin',
      '--max-connections=500',
      // Not UTC, so that SQL which leans on the server's zone fails here rather than in production.
      '--default-time-zone=+05:45',
    ],
  });
  process.env.TEST_DATABASE_URL = globalThis.databaseServer.url;
}
