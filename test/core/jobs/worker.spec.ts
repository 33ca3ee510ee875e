import { Controller, Get } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Clock, Job, JobQueueGroup, JobRunner, UnitOfWork } from '../../../src/core/index.js';
import { giveBack, type RowClaim } from '../../../src/core/jobs/claim.js';
import { Claims } from '../../../src/core/jobs/claims.js';
import { HistoryStore } from '../../../src/core/jobs/history/history.store.js';
import { JobEndingStore } from '../../../src/core/jobs/job-ending.store.js';
import { MOST_IDS, OWNER } from '../../../src/core/jobs/job-table.js';
import { JobType } from '../../../src/core/jobs/job-type.js';
import { JobTypeStore } from '../../../src/core/jobs/job-type.store.js';
import { JobStore } from '../../../src/core/jobs/job.store.js';
import { JobConnections } from '../../../src/core/jobs/job-connections.js';
import { Note } from '../../fixtures/note.entity.js';
import { gate } from '../../support/host-app.js';
import { jobsNotDone, waitFor } from '../../support/index.js';
import { Foreign, HANDLED, Keyed, Metered, Other, Text, Unique, Write } from './job-types.js';
import {
  aborted,
  dataSource,
  handle,
  host,
  inOpenTransaction,
  jobs,
  many,
  notes,
  run,
  second,
  started,
  texts,
  undo,
  useSite,
  write,
} from './site.js';

@Controller()
class Page {
  @Get() show() {}
}

@Job('fleeting', { keep: false })
class Fleeting extends Text {}

useSite([...HANDLED, Fleeting]);

it('runs a job whose claim committed without the worker hearing of it', async () => {
  const finish = gate();
  handle(({ text }) => (text === 'first' ? finish.opened : finish.open()));
  await jobs.push(Write, { text: 'first' });
  const unheard = await jobs.push(Write, { text: 'unheard' }, { delay: '1h' });
  const running = run({ maxJobs: 2, wait: true });
  await waitFor(() => started.length === 1);
  const [{ owner }] = await host.database.query('SELECT MAX(owner) AS owner FROM orloj_jobs');
  await host.database.query('UPDATE orloj_jobs SET owner = ? WHERE id = ?', [owner, unheard]);
  expect(await running).toMatchObject({ done: 2 });
});

it('does not end a run because the only ready job was locked as it looked', async () => {
  handle(() => true);
  const id = await jobs.push(Write, { text: 'a' });
  const holder = dataSource.createQueryRunner();
  await holder.startTransaction();
  await holder.query('SELECT 1 FROM orloj_jobs WHERE id = ? FOR UPDATE', [id]);
  const store = host.get(JobStore);
  const lockReady = store.lockReady.bind(store);
  store.lockReady = async (...args) => {
    store.lockReady = lockReady;
    const locked = await lockReady(...args);
    await holder.commitTransaction().finally(() => holder.release());
    return locked;
  };

  expect(await run()).toMatchObject({ reason: 'none-ready', done: 1 });
});

it.each([Write, Fleeting])("claims and ends a run of jobs beside a producer's uncommitted one", async (type) => {
  await jobs.push(type, many(20));
  await inOpenTransaction(() => jobs.push(type, { text: 'uncommitted' }));
  await jobs.push(type, many(11, 'later '));
  const claims = await host.get(Claims).claim(JobType.of(type), 50, { throttle: true, takesSuspects: true });
  const { sql } = host.get(JobConnections).forCompletions;
  const endings = claims.map(() => ({ kind: 'done' as const }));
  expect(await host.get(JobEndingStore).finish(claims as RowClaim[], endings, sql)).toBe(31);
  expect(await jobsNotDone(host.database)).toEqual([]);
});

it('leaves a ready job free while the history before it is being pruned', async () => {
  handle(() => true);
  await jobs.push(Write, { text: 'old' });
  await run();
  await jobs.push(Write, { text: 'new' });
  const store = host.get(JobStore);
  const remove = store.delete.bind(store);
  let summary;
  store.delete = async (...args) => {
    store.delete = remove;
    summary = await run();
    return remove(...args);
  };
  await host.get(HistoryStore).removeSome('write', undefined, "'9000-01-01'");

  expect(summary).toMatchObject({ done: 1 });
});

it("saves a job's progress while an open transaction is cancelling another that keeps reporting", async () => {
  const [cancelled, finish] = [gate(), gate()];
  handle(async (_, { progress }) => {
    await cancelled.opened;
    const reporting = setInterval(() => progress({ done: 7 }), 20);
    await finish.opened.finally(() => clearInterval(reporting));
  });
  const [first, other] = await jobs.push(Write, texts('a', 'b'));
  const running = run();
  await waitFor(() => started.length === 2);
  await dataSource
    .transaction(async () => {
      await jobs.cancel(first!);
      cancelled.open();
      const saved = () => host.database.query('SELECT progress FROM orloj_jobs WHERE id = ?', [other]);
      await waitFor(async () => (await saved())[0].progress, { timeout: 15_000 });
    })
    .finally(() => finish.open());

  await running;
  expect(await jobs.find(other!)).toMatchObject({ state: 'done', progress: { done: 7 } });
});

it('gives unstarted jobs back while an open transaction is cancelling one of them', async () => {
  const [first, other] = await jobs.push(Write, texts('a', 'b'));
  const claims = await host.get(Claims).claim(JobType.of(Write), 2, { throttle: true, takesSuspects: true });
  const ownerOf = async (id?: number) =>
    (await host.database.query('SELECT owner FROM orloj_jobs WHERE id = ?', [id]))[0].owner;

  await dataSource.transaction(async () => {
    await jobs.cancel(first!);
    await giveBack(claims);
    await waitFor(async () => (await ownerOf(other)) === OWNER.ready);
  });

  await waitFor(async () => (await ownerOf(first)) === OWNER.cancelled);
});

it("waits only once for a type's turn that a frozen worker keeps, and takes it when it is free", async () => {
  await jobs.push(Keyed, { text: 'a' });
  await host.database.query("INSERT IGNORE INTO orloj_job_types (type) VALUES ('keyed')");
  const claim = () => host.get(Claims).claim(JobType.of(Keyed), 1, { throttle: true, takesSuspects: true });
  const waitAtMost = (seconds: number) =>
    host.get(JobConnections).forClaims.sql.execute(`SET innodb_lock_wait_timeout = ${seconds}`);

  await dataSource.transaction(async (frozen) => {
    await frozen.query("SELECT 1 FROM orloj_job_types WHERE type = 'keyed' FOR UPDATE");
    await waitAtMost(1);
    expect(await claim()).toEqual([]);
    await waitAtMost(3600);
    expect(await claim()).toEqual([]);
    const resting = host.get(Claims).restKeyOf({ type: JobType.of(Keyed) } as never, 1000);
    await expect(resting).rejects.toThrow('Lock wait timeout');
  });

  await waitAtMost(2);
  const claims = await claim();
  await giveBack(claims);
  expect(claims).toHaveLength(1);
});

it('stops pruning at a page of jobs that are all locked', async () => {
  handle(() => true);
  await jobs.push(Write, many(MOST_IDS));
  await run();
  const prune = () => host.get(HistoryStore).removeSome('write', undefined, "'9000-01-01'");

  await dataSource.transaction(async (manager) => {
    await manager.query('SELECT 1 FROM orloj_jobs FORCE INDEX (PRIMARY) FOR UPDATE');
    expect(await prune()).toBeUndefined();
  });
  expect(await prune()).toBeDefined();
});

describe('dedupe', () => {
  it('runs identical waiting jobs once, and again for a push that commits after the start', async () => {
    const [pushed, commit] = [gate(), gate()];
    const late = dataSource.transaction(() =>
      jobs.push(Unique, { text: 'a' }).then(() => (pushed.open(), commit.opened)),
    );
    await pushed.opened;
    await jobs.push(Unique, [...many(1200).map(() => ({ text: 'a' })), ...texts('b', 'A', 'b')]);
    await run();
    expect(started.sort()).toEqual(['A', 'a', 'b']);
    commit.open();
    await late;
    expect(await run()).toMatchObject({ done: 1 });
  });

  it("removes jobs that fill the table, as a relay does, without waiting for a producer's open transaction", async () => {
    await host.database.query('TRUNCATE orloj_jobs');
    const ids = await jobs.push(Write, many(40));
    const [pushed, commit] = [gate(), gate()];
    const producer = dataSource.transaction(() =>
      jobs.push(Other, { text: 'b' }).then(() => (pushed.open(), commit.opened)),
    );
    await pushed.opened;
    expect(await host.get(JobStore).delete(ids, host.get(JobConnections).forClaims.sql)).toBe(40);
    commit.open();
    await producer;
  });

  it('starts a twin of a running job only after it, on any worker', async () => {
    const finish = gate();
    handle(() => (started.length === 1 && finish.opened.then(() => true)) || true);
    await jobs.push(Unique, { text: 'a' });
    const running = run({ maxJobs: 1 });
    await waitFor(() => started.length === 1);
    await jobs.push(Unique, texts('a', 'b'));
    const other = (await second()).get(JobRunner);
    expect(await other.run()).toMatchObject({ reason: 'none-possible', done: 1 });
    finish.open();
    await running;
    await other.run();
    expect(started).toEqual(['a', 'b', 'a']);
  });

  it("turns an older root's jobs, children included, into no-ops", async () => {
    const root = (day: number) => ({ root: { signature: 'rates', time: new Date(2030, 0, day) } });
    handle(({ text }) => (text === 'parent' && jobs.push(Unique, { text: 'child' })) || true);
    await jobs.push(Write, { text: 'parent' }, root(1));
    await run({ types: [Write] });
    await jobs.push(Unique, { text: 'twin' }, root(1));
    await jobs.push(Unique, { text: 'twin' }, root(3));
    await jobs.push(Unique, { text: 'stale' }, root(2));
    expect(await run()).toMatchObject({ done: 1, superseded: 3 });
    expect(started).toEqual(['parent', 'twin']);
  });
});

describe('order and limits', () => {
  it('holds the concurrency of each key across workers', async () => {
    const finish = gate();
    handle(() => finish.opened);
    await jobs.push(Keyed, [...many(30, 'a'), ...many(3, 'b')]);
    const running = run({ concurrency: 10 });
    await waitFor(() => started.length === 2);
    expect(await (await second()).get(JobRunner).run()).toMatchObject({ reason: 'none-possible', done: 0 });
    expect(started).toEqual(['a0', 'b0']);
    finish.open();
    expect(await running).toMatchObject({ reason: 'none-ready', done: 33 });
  });

  it("does not read a busy key's whole backlog for each claim, and still reaches the jobs behind it", async () => {
    const [backlog, runs] = [10_000, 30];
    const { sql } = host.get(JobConnections).forClaims;
    const reads = async () => Number((await sql.selectOne<any>("SHOW SESSION STATUS LIKE 'Handler_read_next'")).Value);
    handle(({ text }) => text !== 'a5' || jobs.push(Keyed, { text: 'c' }));
    await jobs.push(Keyed, [...many(backlog, 'a'), { text: 'b' }]);
    const before = await reads();
    await run({ maxJobs: runs });
    expect((await reads()) - before).toBeLessThan((backlog * runs) / 2);
    expect(started.filter((text) => text[0] !== 'a')).toEqual(['b', 'c']);
    expect(started.filter((text) => text[0] === 'a').map((text) => ({ text }))).toEqual(many(runs - 2, 'a'));
  });

  it('holds a rate limit across workers, unless told not to throttle', async () => {
    const other = await second();
    await jobs.push(Metered, many(9));
    await Promise.all([other.get(JobRunner).run(), other.get(JobRunner).run()]);
    expect(await (await second()).get(JobRunner).run()).toMatchObject({ reason: 'none-possible' });
    expect(started).toHaveLength(3);
    other.get(Clock).advance('61m');
    expect(await other.get(JobRunner).run()).toMatchObject({ done: 3 });
    expect(await run({ throttle: false })).toMatchObject({ done: 3 });
  });

  it('charges no rate limit for a job that waited for a slot in vain', async () => {
    const finish = gate();
    await jobs.push(Write, many(200));
    const stop = new AbortController();
    const site = await second();
    // Its jobs come while the only slot is taken, with others in line.
    handle(async (_params, { id }) => {
      if ((await jobs.find(id! + 1))?.state !== 'running') return;
      await site.get(UnitOfWork).outsideTransaction(() => site.get(JobQueueGroup).push(Metered, many(3, 'm')));
      await finish.opened;
    });
    const running = site.get(JobRunner).run({ concurrency: 1, signal: stop.signal });
    await waitFor(
      async () =>
        (await host.database.query("SELECT 1 FROM orloj_jobs WHERE type = 'metered' AND claims > 0")).length > 0,
    ).finally(() => (stop.abort(), finish.open()));
    await running;
    handle(() => true);
    expect(await site.get(JobRunner).run({ types: [Metered] })).toMatchObject({ done: 3 });
  });

  it('gives another type its turn while one has thousands waiting', async () => {
    handle(({ text }) => text !== '0' || jobs.push(Other, { text: 'other' }));
    await jobs.push(Write, many(3000));
    await run({ concurrency: 1 });
    expect(started.indexOf('other')).toBeGreaterThan(0);
    expect(started.indexOf('other')).toBeLessThan(1500);
  });

  it('leaves alone, and still counts, a type that it has no handler for or that is paused', async () => {
    await jobs.push(Foreign, texts('a', 'b'));
    await jobs.push(Write, { text: 'a' });
    await host.get(JobTypeStore).pause('write', 'test');
    expect(await run()).toMatchObject({ reason: 'none-ready', done: 0 });
    expect(await jobs.getQueueSizes()).toMatchObject({ foreign: 2, write: 1, other: 0 });
    await host.get(JobTypeStore).resume('write');
    expect(await run()).toMatchObject({ done: 1 });
  });

  it('stops with none-ready when its last claim was exactly full', async () => {
    await jobs.push(Write, { text: 'a' });
    expect(await run({ concurrency: 1 })).toMatchObject({ reason: 'none-ready', done: 1 });
  });

  it('gives back all that it has claimed ahead when it stops, but for a job that was cancelled meanwhile', async () => {
    const stop = new AbortController();
    handle(async (_params, { id }) => {
      if ((await jobs.find(id! + 2))?.state === 'running' && (await jobs.cancel(id! + 2))) stop.abort();
    });
    await jobs.push(Write, many(500));
    const { done } = await run({ concurrency: 1, signal: stop.signal });
    expect(await jobs.get(Write).getCounts()).toMatchObject({ ready: 499 - done, running: 0, cancelled: 1 });
  });

  it('says why it stopped', async () => {
    await jobs.push(Write, many(5));
    expect(await run({ maxJobs: 2 })).toMatchObject({ reason: 'job-limit', done: 2 });
    expect(await run({ maxTime: 0 })).toMatchObject({ reason: 'time-limit', done: 0 });
    expect(await run({ signal: AbortSignal.abort() })).toMatchObject({ reason: 'stopped', done: 0 });
    expect(await run({ types: [] })).toMatchObject({ reason: 'none-possible' });
    expect(await run({ types: [Other], maxMemory: 1, wait: true })).toMatchObject({ reason: 'memory-limit' });
    expect(await jobs.get(Write).getCounts()).toMatchObject({ ready: 3, running: 0 });
  });

  it('finishes with a concurrency above the pool, even if each job needs a second connection', async () => {
    handle(async ({ text }) => {
      await write(text);
      const own = dataSource.createQueryRunner();
      await own.query('DO 1').finally(() => own.release());
    });
    await jobs.push(Write, many(60));
    expect(await run({ concurrency: 20 })).toMatchObject({ done: 60 });
  });

  it('takes no connection for a job without a query', async () => {
    const finish = gate();
    handle(() => finish.opened);
    await jobs.push(Write, many(5));
    const running = run();
    await waitFor(() => started.length === 5);
    const wholePool = [0, 1, 2, 3].map(() => dataSource.createQueryRunner());
    await Promise.all(wholePool.map((runner) => runner.connect()));
    finish.open();
    expect(await running).toMatchObject({ done: 5 });
    await Promise.all(wholePool.map((runner) => runner.release()));
  });
});

it('logs a listener that throws or rejects, and carries on', async () => {
  const site = await second();
  site.get(JobRunner).subscribe(undo as () => void);
  await jobs.push(Write, texts('a', 'b'));
  const onJob = () => JSON.parse('');
  expect(await site.get(JobRunner).run({ onJob })).toMatchObject({ done: 2 });
  expect(site.logs.filter((line) => line.includes('A job listener failed'))).toHaveLength(4);
});

it('lets a listener await the shutdown', async () => {
  const [site, closed] = [await second(), gate()];
  const close = () => site.close().then(() => closed.open());
  site.get(JobRunner).subscribe(close as () => void);
  await jobs.push(Write, { text: 'a' });
  expect(await site.get(JobRunner).run({ onJob: close as () => void })).toMatchObject({ done: 1 });
  await closed.opened;
});

it('keeps its heartbeat while the host holds the whole pool', async () => {
  handle(() => true);
  const site = await second({ poolSize: 1 });
  await jobs.push(Write, { text: 'a' });
  const holder = site.get(DataSource).createQueryRunner();
  await holder.connect();
  const running = site.get(JobRunner).run();
  const beating = `SELECT 1 FROM orloj_job_workers WHERE id = (SELECT MAX(id) FROM orloj_job_workers)
      AND heartbeat_at > started_at + INTERVAL 900000 MICROSECOND`;
  await waitFor(async () => started.length === 1 && (await host.database.query(beating)).length === 1).finally(() =>
    holder.release(),
  );
  expect(await running).toMatchObject({ done: 1 });
});

it('runs jobs after requests at the run rate, where the worker is off', async () => {
  const site = await second({ controllers: [Page], orloj: { jobs: { runRate: 2 } } });
  await jobs.push(Write, many(5));
  await site.http.get('/').expect(200);
  await waitFor(async () => (await notes()).length === 2);
  await site.close();
  expect(await jobs.get(Write).getSize()).toBe(3);
});

it('lets running jobs finish at shutdown, and sends the rest back without the loss of an attempt', async () => {
  const closing = gate();
  handle(async ({ text }, { signal }) => {
    await (text === 'quick' ? closing.opened : aborted(signal));
    await site.get(DataSource).getRepository(Note).insert({ text });
  });
  await jobs.push(Write, texts('quick', 'slow', 'waiting'));
  const site = await second({
    orloj: { jobs: { worker: true, concurrency: 2, shutdownGrace: '1500ms' } },
  });
  await waitFor(() => started.length === 2);
  const closed = site.close();
  await waitFor(async () => (await site.get(JobRunner).run({ types: [Other] })).reason === 'stopped');
  closing.open();
  await closed;
  expect(await notes()).toEqual(['quick']);
  expect(await jobs.get(Write).list('ready')).toMatchObject([{ failures: 0 }, { failures: 0 }]);
});
