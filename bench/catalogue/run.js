// Imports a product file and generates its feeds, in a real backend on a private database, at two sizes.
//   npm run build && node bench/catalogue/run.js [--products 200000] [--format xlsx]
// The formats are the keys of FORMATS in product-files.js.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { createDatabaseOn, PrivateDatabaseServer } from '../../dist/src/testing/database/index.js';
import { FORMATS, writeProductFile } from './product-files.js';

const TARGETS = { megabytes: 300, growth: 12, perSecond: 3000 };
const CRON_TOKEN = 'catalogue-benchmark';

async function startBackend(env) {
  const backend = fork(new URL('../../dist/src/main.js', import.meta.url), ['serve'], {
    execArgv: ['--import', new URL('report-peak-memory.js', import.meta.url).href],
    env: {
      ...env,
      CRON_TOKEN,
      PORT: '0',
      SCHEDULES: 'off',
      NODE_ENV: 'production',
      ESHOP_DELIVERY: 'PPL:89',
      ESHOP_URL: 'https://shop.example.com',
    },
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  for await (const line of createInterface(backend.stdout)) {
    const url = /Listening on (http:\/\/[\d.:]+)/.exec(line)?.[1];
    if (url) return { backend, url };
  }
  throw new Error('The backend did not start.');
}

async function timeTask(url, task) {
  const start = performance.now();
  const response = await fetch(`${url}/cron/eshop/${task}`, { headers: { authorization: `Bearer ${CRON_TOKEN}` } });
  const answer = await response.json();
  assert.equal(answer.status, 'ok', JSON.stringify(answer));
  return { answer, seconds: (performance.now() - start) / 1000 };
}

async function measure(format, products) {
  const server = await PrivateDatabaseServer.start();
  const DATA_DIR = await mkdtemp(join(tmpdir(), 'orloj-bench-'));
  const { backend, url } = await startBackend({
    DATA_DIR,
    DATABASE_URL: await createDatabaseOn(server.url, 'catalogue'),
  });
  backend.stdout.resume();
  const importFile = async (kind = format) => {
    await mkdir(join(DATA_DIR, 'import'), { recursive: true });
    await writeProductFile(join(DATA_DIR, 'import', 'products'), kind, products);
    return timeTask(url, 'product-import/run');
  };
  try {
    const { after } = FORMATS[format];
    if (after) await importFile(after);
    const first = await importFile();
    const feeds = await timeTask(url, 'feed/generate');
    const second = await importFile();
    const counts = [
      after ? first.answer.updated : first.answer.created,
      feeds.answer.heureka.items,
      feeds.answer.google.items,
      second.answer.unchanged,
    ];
    assert.deepEqual(counts, Array(4).fill(products));
    backend.send('peak memory');
    const [kilobytes] = await once(backend, 'message');
    const total = first.seconds + feeds.seconds;
    return {
      import: first.seconds,
      feeds: feeds.seconds,
      total,
      reimport: second.seconds,
      importPerSecond: products / first.seconds,
      perSecond: products / total,
      megabytes: (kilobytes * 1024) / 1e6,
    };
  } finally {
    if (backend.kill()) await once(backend, 'exit');
    await server.stop();
    await rm(DATA_DIR, { recursive: true });
  }
}

const { values } = parseArgs({
  options: { products: { type: 'string', default: '200000' }, format: { type: 'string' } },
});
const products = Number(values.products);
const rows = [];
for (const format of values.format ? [values.format] : Object.keys(FORMATS)) {
  const small = await measure(format, Math.ceil(products / 10));
  const large = await measure(format, products);
  const growth = large.total / small.total;
  const met = large.megabytes < TARGETS.megabytes && growth <= TARGETS.growth && large.perSecond >= TARGETS.perSecond;
  rows.push({ format, products: Math.ceil(products / 10), ...small }, { format, products, ...large, growth, met });
  if (!met) process.exitCode = 1;
}
const rounded = (value) => (typeof value === 'number' ? Number(value.toFixed(value < 100 ? 2 : 0)) : value);
console.log('Times in seconds. perSecond and growth are of the import and the feeds together. Targets:', TARGETS);
console.table(rows.map((row) => Object.fromEntries(Object.entries(row).map(([key, value]) => [key, rounded(value)]))));
