// TypeORM's internals, as far as Orloj leans on them. The specs in test/core/transactions pin them on both its lines.
import type { PoolOptions } from 'mysql2';
import type { DataSource, Driver, QueryRunner } from 'typeorm';
import type { DriverPool } from '../wire.js';

export type Method = (...args: unknown[]) => unknown;

export type RunnerEvent = `${'Before' | 'After'}Transaction${'Start' | 'Commit' | 'Rollback'}`;

export interface Runner extends QueryRunner {
  readonly driver: Driver;
  readonly mode: string;
  isReleased: boolean;
}

/** Replaces a method on one instance with a function that is handed the original. */
export function wrap<T extends object>(
  target: T,
  name: keyof T,
  around: (original: Method, args: unknown[]) => unknown,
): void {
  const original = (target[name] as Method).bind(target);
  target[name] = ((...args: unknown[]) => around(original, args)) as T[keyof T];
}

const intercepted = new WeakMap<object, Set<PropertyKey>>();

/** Does the same for every instance of a class, those that exist already too. Only the first call for a method counts. */
export function intercept<T extends object>(
  prototype: T,
  name: keyof T,
  around: (instance: T, original: Method, args: unknown[]) => unknown,
): void {
  const names = intercepted.get(prototype) ?? new Set();
  if (names.has(name)) return;
  intercepted.set(prototype, names.add(name));
  const original = prototype[name] as Method;
  prototype[name] = function (this: T, ...args: unknown[]) {
    return around(this, original, args);
  } as T[keyof T];
}

/** Tells a runner how many transactions it has open. */
export function setDepth(runner: QueryRunner, transactionDepth: number): void {
  Object.assign(runner, { isTransactionActive: transactionDepth > 0, transactionDepth });
}

/** Makes a released runner usable again, without the connection that it has given back. */
export function reopen(runner: QueryRunner): void {
  Object.assign(runner, { isReleased: false, databaseConnection: undefined, databaseConnectionPromise: undefined });
}

interface MysqlDriver {
  mysql: object;
  options: { replication?: { master: object; slaves: object[] } };
  pool?: DriverPool;
  poolCluster?: { _restoreNodeTimeout: number; _nodes: Record<string, { pool: DriverPool } | undefined> };
  createConnectionOptions(options: object, credentials: object): PoolOptions;
}

/** TypeORM 0.3 prefers the older `mysql` package where both are installed. */
export function usesMysql2(dataSource: DataSource): boolean {
  return 'createPoolPromise' in (dataSource.driver as unknown as MysqlDriver).mysql;
}

/** The level that TypeORM 1 gives each of its transactions. TypeORM 0.3 has no such option. */
export function isolationLevelOf(dataSource: DataSource): string | undefined {
  return dataSource.options.isolationLevel;
}

/** Whether TypeORM fails a statement that is not answered in time. */
export function timesQueriesOut({ options }: DataSource): boolean {
  return 'enableQueryTimeout' in options && !!options.enableQueryTimeout;
}

/** The mysql2 options with which TypeORM reaches the primary. */
export function primaryOptionsOf(dataSource: DataSource): PoolOptions {
  const driver = dataSource.driver as unknown as MysqlDriver;
  return driver.createConnectionOptions(driver.options, driver.options.replication?.master ?? driver.options);
}

/** Undefined while the data source is not connected. */
export function primaryPoolOf(dataSource: DataSource): DriverPool | undefined {
  const { pool, poolCluster } = dataSource.driver as unknown as MysqlDriver;
  return poolCluster ? poolCluster._nodes['MASTER']?.pool : pool;
}

/** TypeORM tells its logger of every failed statement, whatever is logged. Listening there costs the others nothing. */
export function onQueryError(dataSource: DataSource, listener: (error: unknown) => unknown): void {
  wrap(dataSource.logger, 'logQueryError', (original, args) => {
    listener(args[0]);
    return original(...args);
  });
}

export function replicaOptionsOf(dataSource: DataSource): PoolOptions[] {
  const driver = dataSource.driver as unknown as MysqlDriver;
  const { slaves = [] } = driver.options.replication ?? {};
  return slaves.map((replica) => driver.createConnectionOptions(driver.options, replica));
}

const RETRY_SERVER_AFTER = 1000;

/** Sends a read to the primary when it may not use a replica, or when none takes a connection. */
export function steerReplication(dataSource: DataSource, mayReadReplica: () => boolean): void {
  const { driver } = dataSource;
  const { poolCluster } = driver as unknown as MysqlDriver;
  if (!poolCluster) return;
  // By default mysql2 gives a server up for good after five refused connections, the primary too.
  poolCluster._restoreNodeTimeout ||= RETRY_SERVER_AFTER;
  wrap(dataSource, 'defaultReplicationModeForReads', (original) => {
    const mode = original();
    return mode === 'slave' && !mayReadReplica() ? 'master' : mode;
  });
  wrap(driver, 'obtainSlaveConnection', (original) =>
    (original() as Promise<unknown>).catch(() => driver.obtainMasterConnection()),
  );
}

/** Nest gives no order between two modules' last shutdown hooks, so this is the one sure place before the pool closes. */
export function beforePoolCloses(dataSource: DataSource, hook: () => Promise<void>): void {
  wrap(dataSource, 'destroy', (original) => hook().then(original));
}
