// Times how soon work goes on after a fault, with real worker processes on a durable private database.
// Usage: npm run build && node bench/recovery.js
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { MoreThan } from 'typeorm';
import { Batches } from '../dist/src/core/index.js';
import { createDatabaseOn } from '../dist/src/testing/database/index.js';
import { createApp } from './queues/nest-app.js';
import { SERVERS } from './queues/servers.js';
import { open } from './queues/systems/orloj.js';

const numbers = (count) => Array.from({ length: count }, (_, n) => n);

async function work(url, holds) {
  const queue = await open(url);
  queue.work(async (n) => {
    await queue.effects.insert({ n });
    if (holds) process.send('holding');
    await delay(holds ? 1000 : 5);
  });
}

function startWorker(url, ...flags) {
  const child = fork(import.meta.filename, [url, ...flags]);
  process.on('exit', () => child.kill('SIGKILL'));
  return child;
}

async function secondsUntil(condition) {
  const start = performance.now();
  while (!(await condition())) await delay(10);
  return Math.round((performance.now() - start) / 100) / 10;
}

async function killFiveTimes(url, queue) {
  await queue.pushMany(numbers(2000));
  for (let kill = 0; kill < 5; kill++) {
    const [worker, before] = [startWorker(url), await queue.effects.count()];
    await secondsUntil(async () => (await queue.effects.count()) > before + 200);
    worker.kill('SIGKILL');
  }
  const worker = startWorker(url);
  const seconds = await secondsUntil(async () => (await queue.effects.count()) >= 2000);
  worker.kill('SIGKILL');
  assert.deepEqual(
    (await queue.effects.find({ order: { n: 'ASC' } })).map(({ n }) => n),
    numbers(2000),
  );
  return { what: 'Last of 2,000 rows, after the last of five SIGKILLs', seconds, limit: 10 };
}

async function freeze(url, queue) {
  const frozen = startWorker(url, 'holds');
  await queue.push(1);
  await once(frozen, 'message');
  frozen.kill('SIGSTOP');
  const other = startWorker(url);
  const seconds = await secondsUntil(() => queue.effects.exists());
  for (const worker of [frozen, other]) worker.kill('SIGKILL');
  return { what: "A frozen worker's job, done by another", seconds, limit: 60 };
}

async function passParkedItems(url, { effects }) {
  await effects.query('INSERT INTO effects (n) SELECT seq FROM seq_1_to_101000');
  await effects.query(
    `INSERT INTO orloj_system_cron_failures (queue, item_id, state, failures, error, next_attempt_at, created_at, updated_at)
     SELECT 'bench', id, 'failing', 1, '', '2999-01-01', NOW(), NOW() FROM effects WHERE n <= 100000`,
  );
  const { app, hooks } = await createApp(url, { jobs: { worker: false } });
  await app.init();
  const seconds = await secondsUntil(async () => {
    const { processed } = await app.get(Batches).process({
      queue: 'bench',
      select: ({ notParked, take }) => hooks.effects.find({ where: { id: notParked, n: MoreThan(0) }, take }),
      handle: ({ id }) => hooks.effects.update(id, { n: 0 }),
    });
    assert.equal(processed, 1000);
    return true;
  });
  await app.close();
  return { what: '1,000 due items behind 100,000 parked ones', seconds };
}

if (process.send) {
  await work(...process.argv.slice(2));
} else {
  const server = await SERVERS.mysql();
  const results = [];
  try {
    for (const trial of [killFiveTimes, freeze, passParkedItems]) {
      const url = await createDatabaseOn(server.url, trial.name);
      const queue = await open(url);
      results.push(await trial(url, queue).finally(() => queue.close()));
    }
  } finally {
    await server.stop();
  }
  console.table(results);
  if (results.some(({ seconds, limit }) => seconds > limit)) process.exitCode = 1;
}
