import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { JobQueueGroup } from '../../src/core/index.js';
import { Fast, RedisHostModule, Work } from '../fixtures/format-1-host.js';
import { waitFor } from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { FORMAT_1, loadFormat1 } from './format-1.js';

it("runs the jobs that the first release left in Redis, a dead worker's too", async () => {
  const [{ database, upgrade }, { url }] = await Promise.all([loadFormat1(), startRedis()]);
  const lines = readFileSync(`${FORMAT_1}/redis.jsonl`, 'utf8').replaceAll('{database}', database.name).trim();
  const redis = new Redis(url);
  for (const [command, ...args] of lines.split('\n').map((line) => JSON.parse(line))) await redis.call(command, args);
  redis.disconnect();
  const backend = await upgrade(RedisHostModule, { REDIS_URL: url });
  const queue = backend.get(JobQueueGroup).get(Fast);
  const { done } = backend.get(Work);
  expect(await queue.list('abandoned', 9)).toMatchObject([{ id: 15, error: 'Žádná taková položka.' }]);

  // Redis keeps the real time, by which the failed job's wait may or may not be over.
  await backend.admin.post('/admin/jobs/16/retry');
  await backend.admin.post('/admin/jobs/15/retry').expect(200);
  await waitFor(async () => (await backend.orloj.drain({ types: [Fast] }), done.length >= 5), {
    timeout: 100_000,
    interval: 500,
  });

  expect(done.sort()).toEqual(['failing', 'hanging fast', 'hopeless', 'not relayed', 'ready']);
  expect(await queue.list('delayed', 9)).toMatchObject([{ id: 17 }]);
  expect(await queue.list('cancelled', 9)).toMatchObject([{ id: 18 }]);
});
