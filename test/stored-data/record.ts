// Writes format-1/. It runs in the first release's checkout, as CONTRIBUTING.md says, and is no part of the suite.
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { Redis } from 'ioredis';
import { createConnection, escape } from 'mysql2/promise';
import { createSite } from '../support/backend.js';
import { spawnScript } from '../support/index.js';
import { startRedis } from '../support/redis.js';

const FOLDER = 'test/stored-data/format-1';

it('records what the release stores', async () => {
  const redis = await startRedis();
  const { env, database, dataDir } = await createSite({ env: { REDIS_URL: redis.url } });
  const writer = spawnScript('test/fixtures/format-1-writer.ts', { env });
  const [written] = await writer.waitForLine(/Written at \S+/);
  await writer.stop('SIGKILL');

  const anywhere = (text: string) =>
    text
      .replaceAll(`${hostname()}:`, 'shop-1:')
      .replaceAll(process.cwd(), '/app')
      .replaceAll(dataDir, '/data')
      .replaceAll(database.name, '{database}');
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER);
  writeFileSync(`${FOLDER}/tables.sql`, anywhere(`-- ${written}\n${await dumpTables(database.url)}`));
  writeFileSync(`${FOLDER}/redis.jsonl`, anywhere(await dumpKeys(redis.url)));
  cpSync(dataDir, `${FOLDER}/files`, { recursive: true });
});

async function dumpTables(uri: string): Promise<string> {
  const connection = await createConnection({ uri, dateStrings: true });
  const query = async (sql: string) => (await connection.query(sql))[0] as any[];
  const statements = ['SET foreign_key_checks = 0'];
  for (const table of (await query('SHOW TABLES')).flatMap(Object.values)) {
    const [{ 'Create Table': definition }] = await query(`SHOW CREATE TABLE ${table}`);
    // The release named no collation for these tables, so each server gave them its own.
    statements.push(`\n${definition.replace(' COLLATE=utf8mb4_general_ci', '')}`);
    const stored = await query(`SHOW COLUMNS FROM ${table} WHERE Extra NOT LIKE '%GENERATED'`);
    const columns = stored.map(({ Field }) => `\`${Field}\``).join(', ');
    const rows = (await query(`SELECT ${columns} FROM ${table}`)).map((row) => `(${escape(Object.values(row))})`);
    if (rows.length > 0) statements.push(`INSERT INTO \`${table}\` (${columns}) VALUES\n${rows.join(',\n')}`);
  }
  await connection.end();
  return `${statements.join(';\n').replaceAll('\\"', '"')};\n`;
}

/** One command a line. Keys that expire within seconds are left out. */
async function dumpKeys(url: string): Promise<string> {
  const redis = new Redis(url, { protocol: 2 });
  const commands: Record<string, (key: string) => Promise<string[][]>> = {
    string: async (key) => [['SET', key, (await redis.get(key))!]],
    hash: async (key) => [['HSET', key, ...Object.entries(await redis.hgetall(key)).flat()]],
    list: async (key) => [['RPUSH', key, ...(await redis.lrange(key, 0, -1))]],
    set: async (key) => [['SADD', key, ...(await redis.smembers(key))]],
    zset: async (key) => [['ZADD', key, ...(await redis.zrange(key, 0, '-1', 'WITHSCORES')).toReversed()]],
    stream: async (key) => (await redis.xrange(key, '-', '+')).map(([id, fields]) => ['XADD', key, id, ...fields]),
  };
  const lines = [];
  for (const key of (await redis.keys('*')).sort()) {
    const secondsLeft = await redis.ttl(key);
    if (secondsLeft < 0 || secondsLeft > 60) lines.push(...(await commands[await redis.type(key)]!(key)));
  }
  redis.disconnect();
  return lines.map((line) => `${JSON.stringify(line)}\n`).join('');
}
