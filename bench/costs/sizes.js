// What happens when there is very much of something.
import assert from 'node:assert/strict';
import { JobRunner, RetryLater } from '../../dist/src/core/index.js';
import { startWorker, WORKER_OFF } from '../support/app.js';
import { fillHistory, taggedJob } from '../support/history.js';
import { figure, medianTime, numbers, peakMegabytes, rateOf, timeOf, until } from '../support/measure.js';
import { startProcess } from '../support/process.js';
import { profiled } from '../support/profile.js';
import { countedJob, withSite } from '../support/site.js';

const scaled = ({ scale }, count) => Math.ceil(count * scale);

/** The first pass warms the code up. */
async function usualRate(site, job, count) {
  await site.pushAndDrain(job, Math.ceil(count / 2));
  return site.pushAndDrain(job, count);
}

export function history(trial) {
  const [kept, sample, job] = [scaled(trial, 10_000_000), scaled(trial, 30_000), taggedJob()];
  return withSite(trial, { jobs: [job], orloj: { jobs: { ...WORKER_OFF.jobs, maxHistory: kept } } }, async (site) => {
    const usual = await usualRate(site, job, sample);
    const fillTime = await timeOf(() => fillHistory(site, job, kept));
    const searches = [];
    for (const turn of numbers(20, 1)) {
      const id = Math.ceil((kept * turn) / 20);
      const search = async () => assert.equal((await site.jobs.search({ tag: `order:${id}` })).items[0]?.id, id);
      searches.push(await timeOf(search));
    }
    const full = await profiled(trial, () => usualRate(site, job, sample));

    // Pruning sets in when a twentieth of the cap has been added, so this is one whole turn of it.
    const flood = Math.ceil(kept * 0.06);
    await site.push(job, flood);
    const atCap = await site.drain(job, flood);
    const rows = () => site.value('SELECT MAX(id) - MIN(id) + 1 FROM orloj_jobs');
    const lag = await timeOf(() => until(async () => (await rows()) <= kept * 1.02, 100, 300_000));
    assert((await site.value('SELECT COUNT(*) FROM orloj_jobs')) >= kept, 'Pruning went below the cap.');
    return [
      { what: `Filling in ${figure(kept)} finished jobs, s`, value: fillTime / 1000 },
      { what: 'The slowest of 20 searches by tag, ms', value: Math.max(...searches), atMost: 100 },
      { what: 'Tagged jobs a second on an empty table', value: usual },
      { what: 'Share of that on the full table', value: full / usual, atLeast: 0.9 },
      { what: `Share of that through ${figure(flood)} jobs past the cap`, value: atCap / usual },
      { what: 'Then back within 2% of the cap after, s', value: lag / 1000 },
      { what: 'Share with that time counted in', value: flood / (flood / atCap + lag / 1000) / usual },
    ];
  });
}

export function group(trial) {
  const [size, member, last] = [scaled(trial, 1_000_000), countedJob('member'), countedJob('last')];
  function* members() {
    for (let n = 0; n < size; n++) yield { n };
  }
  return withSite(trial, { jobs: [member, last] }, async ({ jobs, drain }) => {
    let pushed;
    const onFinish = { job: last.type, params: { n: 0 } };
    const push = async () => (pushed = await jobs.pushGroup(member.type, members(), { onFinish }));
    const pushTime = await profiled(trial, () => timeOf(push));
    const pushMemory = peakMegabytes();
    const progressTime = await medianTime(3, async () => assert.equal((await pushed.progress()).pending, size));
    const cancelTime = await timeOf(async () => assert.equal(await pushed.cancel(), size));
    const finishTime = await timeOf(() => drain(last, 1));
    assert.equal((await pushed.progress()).cancelled, size);
    return [
      { what: `Pushing a group of ${figure(size)}, s`, value: pushTime / 1000 },
      { what: 'Peak memory by then, MB', value: pushMemory },
      { what: '`progress()`, ms', value: progressTime },
      { what: '`cancel()`, s', value: cancelTime / 1000 },
      { what: 'Then `onFinish` has run after, s', value: finishTime / 1000 },
      { what: 'Peak memory in all, MB', value: peakMegabytes() },
    ];
  });
}

/** The job takes its steps and asks to be run again. That second run is timed from outside, with its claim and its end. */
export function replay(trial) {
  let [steps, calls, isReplay] = [0, 0, false];
  const job = countedJob('steps', {}, async (_params, run) => {
    for (let n = 0; n < steps; n++) assert.equal(await run.step(`step ${n}`, () => (calls++, n)), n);
    if (!isReplay) throw new RetryLater(1);
  });
  return withSite(trial, { jobs: [job] }, async (site) => {
    const runOnce = () => timeOf(() => site.app.get(JobRunner).run({ maxJobs: 1 }));
    const times = [];
    for (steps of [1000, 100, 1000, 10_000].map((count) => Math.min(10_000, scaled(trial, count)))) {
      [calls, isReplay] = [0, false];
      const tally = job.expect(1);
      await site.push(job, 1);
      const first = await runOnce();
      isReplay = true;
      await until(async () => (await site.jobs.get(job.type).list('ready', 1)).length > 0);
      times.push({ steps, first, again: await runOnce() });
      tally.assertOnce('The job');
      assert.equal(calls, steps, 'Each step must run once.');
    }
    const [, , medium, large] = times;
    return [
      ...times.slice(1).flatMap((time) => [
        { what: `The first run of ${figure(time.steps)} steps, ms`, value: time.first },
        { what: `Replaying ${figure(time.steps)} steps, ms`, value: time.again },
      ]),
      { what: 'The last replay over the one before', value: large.again / medium.again, atMost: 10 },
    ];
  });
}

/** A snapshot, as a dump holds one, keeps the server from purging what the drain leaves behind. */
export function snapshot(trial) {
  const [batch, job] = [scaled(trial, 50_000), countedJob('work')];
  return withSite(trial, { jobs: [job] }, async (site) => {
    const usual = await usualRate(site, job, batch);
    const dump = site.effects.manager.connection.createQueryRunner();
    await dump.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
    const seen = () => dump.query('SELECT MAX(id) FROM orloj_jobs');
    const before = await seen();
    const rates = [];
    // A drain that has fallen this far would take the rest of the day.
    while (rates.length < 10 && !(rates.at(-1) < usual / 8)) rates.push(await site.pushAndDrain(job, batch));
    assert.deepEqual(await seen(), before, 'The snapshot must have stayed open.');
    await dump.query('COMMIT');
    await dump.release();
    return [
      { what: 'Jobs a second with no snapshot', value: usual },
      { what: 'Jobs drained with one open', value: rates.length * batch, atLeast: 10 * batch },
      { what: `Share of that rate in the first ${figure(batch)}`, value: rates[0] / usual, atLeast: 0.5 },
      { what: `Share of that rate in the last ${figure(batch)}`, value: rates.at(-1) / usual, atLeast: 0.5 },
    ];
  });
}

/** Each is about 1 MB of JSON. A list takes several times that once it is read. */
const LARGE_DATA = {
  texts: { length: 1_000_000, make: (length) => 'x'.repeat(length) },
  lists: { length: 20_000, make: (length) => numbers(length).map((n) => ({ sku: `SKU-${n}`, name: 'Kůň', price: n })) },
};

function largeJob(small, kind) {
  const check = ({ n, data }) => assert.equal(data?.length, n < small ? undefined : LARGE_DATA[kind].length);
  return countedJob('work', {}, check, { hasData: true });
}

export const largeJobs = (trial) => drainLargeJobs(trial, 'texts', scaled(trial, 1000));
export const largeLists = (trial) => drainLargeJobs(trial, 'lists', scaled(trial, 200));

/** Another process pushes them, so that the peak is the worker's. */
function drainLargeJobs(trial, kind, large) {
  const small = scaled(trial, 20_000);
  const job = largeJob(small, kind);
  return withSite(trial, { jobs: [job] }, async (site) => {
    await startProcess(import.meta.url, 'pushLargeJobs', { ...trial, url: site.url, small, large, kind }).result;
    const time = await profiled(trial, () => timeOf(() => site.drain(job, small + large)));
    return [
      { what: `Draining ${figure(small)} small jobs and ${figure(large)} ${kind} of 1 MB, s`, value: time / 1000 },
      { what: 'Peak memory, MB', value: peakMegabytes(), atMost: 300 },
    ];
  });
}

export function pushLargeJobs({ url, small, large, kind, ...trial }) {
  const [job, { make, length }] = [largeJob(small, kind), LARGE_DATA[kind]];
  return withSite(trial, { url, jobs: [job] }, async (site) => {
    await site.push(job, small);
    for (const n of numbers(large, small)) await site.jobs.push(job.type, { n, data: make(length) });
  });
}

export function backlog(trial) {
  const [size, sample, job] = [scaled(trial, 1_000_000), scaled(trial, 20_000), countedJob('work')];
  return withSite(trial, { jobs: [job] }, async (site) => {
    const usual = await usualRate(site, job, sample);
    await site.push(job, size, { delay: '1d' });
    const behindDelayed = await site.pushAndDrain(job, sample);
    await site.push(job, size);
    const tally = job.expect(size);
    const stop = startWorker(site.app);
    const ofWaiting = await rateOf(sample, () => until(() => size - tally.missing >= sample));
    await stop();
    assert.equal(tally.doubled, 0);
    return [
      { what: 'Jobs a second on a small queue', value: usual },
      { what: `Share of that with ${figure(size)} delayed`, value: behindDelayed / usual },
      { what: 'Share of that with as many more waiting', value: ofWaiting / usual },
    ];
  });
}
