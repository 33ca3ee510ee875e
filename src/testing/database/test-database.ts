import { randomBytes } from 'node:crypto';
import { type MysqlOptions, parseDatabaseUrl } from '../../core/database/database-url.js';
import { createDatabaseOn, dropDatabaseOn } from './databases.js';
import { PrivateDatabaseServer } from './private-database-server.js';

export interface TestDatabase {
  readonly name: string;
  /** For mysql2's `createConnection`, or a setting such as `DATABASE_URL`. */
  readonly url: string;
  /** For `TypeOrmModule.forRoot` or `new DataSource`. */
  readonly options: MysqlOptions;
  /** Throws the database away. */
  stop(): Promise<void>;
}

/** An empty database with a name of its own: on the given server or, without one, on a private server started for it. */
export async function startTestDatabase(serverUrl = process.env['TEST_DATABASE_URL']): Promise<TestDatabase> {
  const name = `orloj_test_${randomBytes(6).toString('hex')}`;
  if (serverUrl) return create(serverUrl, name, () => dropDatabaseOn(serverUrl, name));
  const server = await PrivateDatabaseServer.start({ args: ['--innodb-flush-log-at-trx-commit=0', '--skip-log-bin'] });
  return create(server.url, name, () => server.stop());
}

async function create(serverUrl: string, name: string, stop: () => Promise<void>): Promise<TestDatabase> {
  const url = await createDatabaseOn(serverUrl, name);
  return { name, url, options: parseDatabaseUrl(url), stop };
}
