import type { DataSourceOptions } from 'typeorm';
import { type MysqlOptions, parseDatabaseUrl } from '../core/index.js';
import { domainModules } from '../modules/index.js';
import type { BackendSettings } from '../settings/backend.settings.js';
import { splitUrls } from '../settings/is-database-url.decorator.js';

type DatabaseSettings = Pick<BackendSettings, 'DATABASE_URL'> & Partial<BackendSettings>;

export function dataSourceOptions({ DATABASE_URL, DATABASE_REPLICA_URLS = '' }: DatabaseSettings): DataSourceOptions {
  return {
    ...withReplicas(parseDatabaseUrl(DATABASE_URL), splitUrls(DATABASE_REPLICA_URLS).map(parseDatabaseUrl)),
    entities: domainModules.flatMap(({ entities }) => entities),
    migrations: domainModules.flatMap(({ migrations }) => migrations),
    // MySQL commits at each DDL statement, so a transaction around a migration would promise what it cannot keep.
    migrationsTransactionMode: 'none',
  };
}

function withReplicas(primary: MysqlOptions, replicas: MysqlOptions[]): MysqlOptions {
  if (replicas.length === 0) return primary;
  // TypeORM gives every server the primary's options for signing in safely.
  if (replicas.some(({ ssl }) => !ssl !== !primary.ssl)) {
    throw new Error('DATABASE_URL and each of DATABASE_REPLICA_URLS must agree on ssl.');
  }
  const allowPublicKeyRetrieval = [primary, ...replicas].every(({ extra }) => extra.allowPublicKeyRetrieval ?? true);
  return {
    ...primary,
    extra: { ...primary.extra, allowPublicKeyRetrieval },
    replication: { master: primary, slaves: replicas },
  };
}
