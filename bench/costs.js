// Measures the costs that must not grow, and prints each beside its target. docs/reference/performance.md has the options.
import { basename } from 'node:path';
import { figure, median, now } from './support/measure.js';
import { readOptions } from './support/options.js';
import { measureProxy } from './support/proxy.js';
import { MACHINE, markdownTable, reportFailure } from './support/report.js';
import { runOnNewServers } from './support/stage.js';

const ROOMY = ['--innodb-buffer-pool-size=4G', '--innodb-log-file-size=1G', '--innodb-sort-buffer-size=64M'];

/** Each is a function in a `file` of costs/, which answers rows. An `optional` one runs only when it is named. */
const CASES = {
  history: { file: 'sizes', serverArguments: ROOMY },
  group: { file: 'sizes' },
  replay: { file: 'sizes' },
  snapshot: { file: 'sizes' },
  largeJobs: { file: 'sizes' },
  largeLists: { file: 'sizes' },
  backlog: { file: 'sizes', optional: true },
  tasks: { file: 'neighbours', latency: 2 },
  idleTypes: { file: 'neighbours' },
  idle: { file: 'neighbours', optional: true },
  slowJobs: { file: 'neighbours' },
  requests: { file: 'neighbours' },
  requestsFar: { file: 'neighbours', measure: 'requests', latency: 1 },
};

const options = readOptions({ only: Object.keys(CASES), rounds: 1, scale: 1 });
const names = options.only.filter((name) => options.given.has('only') || !CASES[name].optional);
const results = new Map();

async function runCase(name, build, round) {
  const { file, measure = name, ...stage } = CASES[name];
  const title = build ? `${name} in ${basename(build)}` : name;
  const trial = { ...stage, build, scale: options.scale, profile: options.profile, label: `${title} ${round}` };
  const startedAt = now();
  const rows = await runOnNewServers(new URL(`costs/${file}.js`, import.meta.url).href, measure, trial);
  for (const { value, ...row } of rows) {
    const key = `${title} ${row.what}`;
    if (!results.has(key)) results.set(key, { title, ...row, rounds: [] });
    results.get(key).rounds.push(value);
    console.error(`${trial.label}: ${row.what}: ${figure(value)}`);
  }
  console.error(`${trial.label} took ${figure((now() - startedAt) / 1000)} s`);
}

function cellsOf({ title, what, rounds, atMost, atLeast }) {
  const value = median(rounds);
  const bounds = Object.entries({ 'at most': atMost, 'at least': atLeast }).filter(([, it]) => it !== undefined);
  const target = bounds.map(([words, bound]) => `${words} ${figure(bound)}`).join();
  return [title, what, figure(value), value > atMost || value < atLeast ? `${target}: MISSED` : target];
}

for (let round = 1; round <= options.rounds; round++) {
  for (const name of names) {
    for (const build of options.builds.length > 0 ? options.builds : [undefined]) {
      await runCase(name, build, round).catch((error) => reportFailure(name, error));
    }
  }
}

const addedMs = {};
for (const { latency } of names.map((name) => CASES[name]))
  if (latency) addedMs[latency] ??= await measureProxy(latency);
if (options.json) console.log(JSON.stringify({ machine: MACHINE, addedMs, results: [...results.values()] }, null, 2));
else {
  console.log(markdownTable(['Case', 'What', 'Figure', 'Target'], [...results.values()].map(cellsOf)));
  console.log(`\nMedians of ${options.rounds}, at scale ${options.scale}, with ${MACHINE}.`);
  for (const [asked, added] of Object.entries(addedMs)) console.log(`The ${asked} ms proxy added ${figure(added)} ms.`);
}
