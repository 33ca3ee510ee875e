// Times every call of the dashboard on a real `orloj serve`, over a private database full of jobs and recorded runs.
// Usage: npm run build && node bench/dashboard/run.js [jobs=1000000] [runs=1000000] [rounds=10]
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createConnection } from 'mysql2/promise';
import { createDatabaseOn, PrivateDatabaseServer } from '../../dist/src/testing/database/index.js';
import { fill } from './fill.js';

const [jobs = 1_000_000, runs = 1_000_000, rounds = 10] = process.argv.slice(2).map(Number);
const LIMIT_MS = 300;
const MAIN = fileURLToPath(new URL('../../dist/src/main.js', import.meta.url));

async function startBackend(url, dataDir) {
  const idle = { SCHEDULES: 'off', WORKER: 'off', JOB_RUN_RATE: '0' };
  const env = {
    DATABASE_URL: url,
    DATA_DIR: dataDir,
    PORT: '0',
    ADMIN_READ_TOKEN: 'bench',
    NODE_ENV: 'production',
    ...idle,
  };
  const child = spawn(process.execPath, [MAIN, 'serve'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => child.kill());
  const address = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on(
      'line',
      (line) => line.includes('Listening on') && resolve(line.match(/http:[^"]+/)[0]),
    );
    child.on('exit', () => reject(new Error('The backend ended before it listened.')));
  });
  return {
    async get(path) {
      const response = await fetch(`${address}/admin/${path}`, { headers: { Authorization: 'Bearer bench' } });
      const text = await response.text();
      assert.equal(response.status, 200, `${path}: ${text}`);
      return path === 'metrics' ? text : JSON.parse(text);
    },
    stop: () => child.kill() && once(child, 'exit'),
  };
}

function callsFor([task], [type]) {
  return [
    ['me', 'overview', 'tasks', `tasks/one?task=${task}`, 'tasks/timelines', 'tasks/timelines?limit=200'],
    [
      'runs',
      `runs?task=${task}`,
      'runs?status=error',
      `runs?task=${task}&status=missed`,
      `runs?cursor=${runs >> 1}`,
      'runs/1',
    ],
    ['locks', 'ledger', 'ledger/queues', 'ledger?state=permanent', 'ledger?queue=bench.0&state=exhausted'],
    ['queues', 'queues/history', 'queues/history?range=7d', `queues/history?range=7d&type=${type}`, 'workers'],
    ['ready', 'delayed', 'running', 'abandoned'].map((state) => `jobs?type=${type}&state=${state}`),
    [`jobs?type=${type}&state=ready&cursor=5000`, 'jobs/1'],
    ['notifications', 'notifications?unread=true', 'notifications?unread=false', 'audit', 'metrics'],
  ].flat();
}

/** Also shows that the quick answers add up to the jobs that are there. */
async function awaitSample(backend) {
  for (let seconds = 0; seconds < 180; seconds++) {
    const counts = (await backend.get('queues')).flatMap((queue) => Object.values(queue.counts));
    if (counts.reduce((sum, { value }) => sum + value, 0) === jobs) return;
    await sleep(1000);
  }
  throw new Error(`The queues' counts never added up to ${jobs}.`);
}

async function measure(backend, call) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    await backend.get(call);
    times.push(Math.round(performance.now() - start));
  }
  times.sort((a, b) => a - b);
  return { call, medianMs: times[rounds >> 1], slowestMs: times.at(-1) };
}

const server = await PrivateDatabaseServer.start();
const dataDir = mkdtempSync(join(tmpdir(), 'orloj-bench-'));
try {
  const url = await createDatabaseOn(server.url, 'dashboard');
  const backend = await startBackend(url, dataDir);
  const sql = await createConnection({ uri: url, timezone: 'Z' });
  const tasks = (await backend.get('tasks')).map(({ name }) => name);
  const types = (await backend.get('queues')).map(({ type }) => type);
  await fill(sql, { jobs, runs, tasks, types });
  const [[{ version }]] = await sql.query('SELECT VERSION() AS version');
  await sql.end();
  await awaitSample(backend);

  const results = [];
  for (const call of callsFor(tasks, types)) results.push(await measure(backend, call));
  await backend.stop();

  console.log(`${jobs} jobs of ${types.length} types, ${runs} runs of ${tasks.length} tasks, ${rounds} rounds`);
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, ${version}`);
  console.table(results);
  assert.deepEqual(
    results.filter(({ slowestMs }) => slowestMs > LIMIT_MS),
    [],
    `Calls over ${LIMIT_MS} ms`,
  );
} finally {
  await server.stop();
  rmSync(dataDir, { recursive: true, force: true });
}
