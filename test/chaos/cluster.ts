import { openSync } from 'node:fs';
import { dirname } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { createDatabaseOn, PrivateDatabaseServer } from '../../src/testing/database/index.js';
import { RedisServer } from '../support/redis.js';
import { Instance } from './instance.js';
import { SCHEMA } from './schema.js';

const NAMES = ['first', 'second', 'third'];

/** Three instances, and a database server of their own whose commits are durable. */
export class Cluster {
  readonly instances: Instance[] = [];

  private constructor(
    readonly server: PrivateDatabaseServer,
    readonly redis: RedisServer | undefined,
    private readonly url: string,
  ) {}

  static async start(logPath: string, withRedis: boolean): Promise<Cluster> {
    const redis = withRedis ? await RedisServer.start(dirname(logPath)) : undefined;
    const server = await PrivateDatabaseServer.start();
    const cluster = new Cluster(server, redis, await createDatabaseOn(server.url, 'shop'));
    for (const statement of SCHEMA) await cluster.query(statement);
    const logFile = openSync(logPath, 'a');
    // One account for all, as in production: it may see and end its own connections, and holds no global privilege.
    await cluster.query('CREATE USER shop@localhost');
    await cluster.query('GRANT ALL ON shop.* TO shop@localhost');
    const env = { DATABASE_URL: cluster.url.replace('root@', 'shop@'), REDIS_URL: redis?.url };
    for (const name of NAMES) cluster.instances.push(new Instance(name, env, logFile));
    return cluster;
  }

  /** On a new connection each time, so that no restart of the server matters. */
  async query<Row = any>(sql: string, values?: unknown[]): Promise<Row[]> {
    const connection = await createConnection({ uri: this.url, timezone: 'Z' });
    try {
      return (await connection.query(sql, values))[0] as Row[];
    } finally {
      await connection.end();
    }
  }

  async count(from: string, values?: unknown[]): Promise<number> {
    return (await this.query(`SELECT COUNT(*) AS count FROM ${from}`, values))[0].count;
  }

  async stop(): Promise<void> {
    await Promise.all(this.instances.map((instance) => instance.retire('SIGKILL')));
    await this.server.stop();
    await this.redis?.kill();
  }
}
