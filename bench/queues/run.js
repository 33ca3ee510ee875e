// Runs Orloj and its peers in turns, and prints medians and ratios.
// Usage: npm run bench -- [--json] [--rounds 3] [--only drain,insert] [--systems orloj,bullmq]
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { createDatabaseOn } from '../../dist/src/testing/database/index.js';
import { SERVERS } from './servers.js';
import { median, startTrial } from './trial-process.js';

const PEERS = ['orloj', 'bullmq', 'graphile', 'sidequest'];
const PLAN = {
  drain: { title: 'Drain empty jobs', systems: PEERS },
  insert: { title: 'Each job inserts a row', systems: ['orloj', 'loop', 'sidequest'] },
  bulkPush: { title: 'Bulk push, 1,000 to a call', systems: ['orloj', 'bullmq', 'graphile'] },
  singlePush: { title: 'Single pushes, 16 producers', systems: PEERS },
  latency: { title: 'Push to start, one process', systems: PEERS },
  remoteLatency: { title: 'Push to start, two processes', systems: PEERS },
  idle: { title: 'An idle instance', systems: ['orloj'] },
  waiting: { title: 'Drain with 1,000,000 waiting', systems: ['orloj'], against: 'drain' },
  delayed: { title: 'Drain with 1,000,000 delayed', systems: ['orloj'], against: 'drain' },
  route: { title: 'A Nest route with one query', systems: ['orloj', 'nest'] },
};
const SERVER_OF = { bullmq: 'redis', graphile: 'postgres' };
/** Sidequest gets fewer, because 20,000 would take it minutes. */
const jobsFor = (system) => (system === 'sidequest' ? 1600 : 20_000);

const text = { type: 'string' };
const { values } = parseArgs({ options: { json: { type: 'boolean' }, rounds: text, only: text, systems: text } });
const isChosen = (list, name) => list?.split(',').includes(name) ?? true;

/** Each trial has a new server, so that none pays for the clean-up after another. */
async function runTrial(name, system) {
  const kind = SERVER_OF[system] ?? 'mysql';
  const server = await SERVERS[kind]();
  try {
    const url = kind === 'mysql' ? await createDatabaseOn(server.url, 'bench') : server.url;
    return await startTrial({ name, system, url, jobs: jobsFor(system) }).result;
  } finally {
    await server.stop();
  }
}

const rows = new Map();
for (let round = 1; round <= Number(values.rounds ?? 3); round++) {
  for (const [name, { title, systems }] of Object.entries(PLAN).filter(([key]) => isChosen(values.only, key))) {
    for (const system of systems.filter((key) => isChosen(values.systems, key))) {
      for (const [unit, value] of Object.entries(await runTrial(name, system))) {
        const key = `${name} ${system} ${unit}`;
        if (!rows.has(key)) rows.set(key, { name, title, system, unit, rounds: [] });
        rows.get(key).rounds.push(Number(value.toPrecision(3)));
        console.error(`round ${round}: ${key} ${Number(value.toPrecision(3))}`);
      }
    }
  }
}

const medianOf = (key) => rows.has(key) && median(rows.get(key).rounds);
const results = [...rows].map(([key, { name, title, system, unit, rounds }]) => {
  const other = system === 'orloj' ? medianOf(`${PLAN[name].against} orloj ${unit}`) : medianOf(key);
  const ratio = other ? Number((medianOf(`${name} orloj ${unit}`) / other).toPrecision(3)) : null;
  return { work: title, system, unit, median: medianOf(key), rounds, orlojRatio: ratio };
});
const machine = { node: process.version, cores: cpus().length, arch: process.arch };
if (values.json) console.log(JSON.stringify({ machine, results }, null, 2));
else {
  console.table(results.map((row) => ({ ...row, rounds: row.rounds.join(' '), orlojRatio: row.orlojRatio ?? '' })));
  console.log(
    "orlojRatio is Orloj's median over the row's, or for a backlog over its own rate on a small queue.",
    machine,
  );
}
