// Recounts a small and a large bazaar through the cron endpoint of a real `orloj serve`, on a durable private database.
// Usage: npm run build && node bench/recount.js [small=100000] [large=1000000] [rounds=3]
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { createConnection } from 'mysql2/promise';
import { createDatabaseOn, PrivateDatabaseServer } from '../dist/src/testing/database/index.js';

const [small = 100_000, large = 1_000_000, rounds = 3] = process.argv.slice(2).map(Number);
const MAX_MEGABYTES = 250;
const MAX_SLOWDOWN = 1.2 * (large / small);
const MAIN = fileURLToPath(new URL('../dist/src/main.js', import.meta.url));
const REPORT_PEAK = `data:text/javascript,process.on('exit', () => console.log('peak', process.resourceUsage().maxRSS))`;

async function startBackend(url) {
  const env = { DATABASE_URL: url, PORT: '0', CRON_TOKEN: 'bench', SCHEDULES: 'off', NODE_ENV: 'production' };
  const child = spawn(process.execPath, ['--import', REPORT_PEAK, MAIN, 'serve'], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.on('exit', () => child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const read = async (pattern) => {
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      if (pattern.test(line.value)) return line.value.match(pattern)[1];
    }
    throw new Error(`The backend ended without printing ${pattern}.`);
  };
  const address = await read(/Listening on (http:[^"]+)/);
  return {
    recount: async () => (await fetch(`${address}/cron/bazaar/advert/recount-prices?token=bench`)).json(),
    async stopForPeakMegabytes() {
      child.kill();
      const [kilobytes] = await Promise.all([read(/^peak (\d+)/), once(child, 'exit')]);
      return Math.round(kilobytes / 1024);
    },
  };
}

async function insertAdverts(sql, count) {
  const expiry = new Date('2100-01-01');
  for (let first = 0; first < count; first += 10_000) {
    const rows = Array.from({ length: Math.min(10_000, count - first) }, (_, index) => first + index).map((n) => [
      `Advert ${n}`,
      `${1 + (n % 9999)}.50`,
      ['EUR', 'JPY', 'USD'][n % 3],
      expiry,
    ]);
    await sql.query('INSERT INTO bazaar_adverts (title, amount, currency, expires_at) VALUES ?', [rows]);
  }
}

/** Every round has other rates, so that it rewrites every price. */
async function insertRates(sql, round) {
  const [list] = await sql.query(
    "INSERT INTO bazaar_rate_lists (date, stored_at) VALUES ('2025-01-02', UTC_TIMESTAMP())",
  );
  const rows = ['EUR', 'JPY', 'USD'].map((currency, position) => [
    list.insertId,
    currency,
    position,
    `${20 + round}.035`,
  ]);
  await sql.query('INSERT INTO bazaar_rates (list_id, currency, position, czk_per_unit) VALUES ?', [rows]);
}

async function measure(server, adverts) {
  const url = await createDatabaseOn(server.url, `recount_${adverts}`);
  const backend = await startBackend(url);
  const sql = await createConnection(url);
  await insertAdverts(sql, adverts);

  const seconds = [];
  for (let round = 0; round < rounds; round++) {
    await insertRates(sql, round);
    const start = performance.now();
    const answer = await backend.recount();
    seconds.push(Math.round(performance.now() - start) / 1000);
    assert.deepEqual(answer, { status: 'ok', adverts, changed: adverts, withoutRate: {} });
  }
  await sql.end();
  const median = seconds.toSorted((a, b) => a - b)[Math.floor(rounds / 2)];
  return { adverts, median, rounds: seconds.join(' '), megabytes: await backend.stopForPeakMegabytes() };
}

const server = await PrivateDatabaseServer.start();
try {
  const results = [await measure(server, small), await measure(server, large)];
  const slowdown = results[1].median / results[0].median;
  console.log(`Node ${process.version}, ${cpus().length} cores, ${process.arch}. Times are in seconds.`);
  console.table(results);
  console.log(`${large} adverts take ${slowdown.toFixed(1)} times as long as ${small} (at most ${MAX_SLOWDOWN}).`);
  console.log(`The backend's peak resident memory is ${results[1].megabytes} MB (under ${MAX_MEGABYTES}).`);
  if (slowdown > MAX_SLOWDOWN || results[1].megabytes >= MAX_MEGABYTES) process.exitCode = 1;
} finally {
  await server.stop();
}
