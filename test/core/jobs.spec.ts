import { Controller, Get, Injectable } from '@nestjs/common';
import { Exclude, Type } from 'class-transformer';
import { IsDate, IsOptional, IsString } from 'class-validator';
import { DataSource } from 'typeorm';
import {
  Clock,
  Handles,
  Job,
  JobQueueGroup,
  JobRunner,
  Operations,
  PermanentError,
  UnitOfWork,
} from '../../src/core/index.js';
import type { JobRun } from '../../src/core/index.js';
import { JobRegistry } from '../../src/core/jobs/job.registry.js';
import { JobConnections } from '../../src/core/jobs/mysql/job-connections.js';
import { JobTypeStore } from '../../src/core/jobs/job-type.store.js';
import { currentOperation } from '../../src/core/runtime/operation.js';
import { Note } from '../fixtures/note.entity.js';
import { gate, startHostApp } from '../support/host-app.js';
import type { HostApp, HostOptions } from '../support/host-app.js';
import { waitFor } from '../support/index.js';

class Text {
  @IsString() text!: string;
}

@Job('write')
class Write extends Text {
  @IsOptional() @IsDate() @Type(() => Date) at?: Date;
  @IsOptional() @IsString() @Exclude() secret?: string;
}
@Job('other')
class Other extends Text {}
@Job('loose', { transaction: false, attempts: 2, backoff: '10s' })
class Loose extends Text {}
@Job('brief', { timeout: 1000 })
class Brief extends Text {}
@Job('unique', { dedupe: true })
class Unique extends Text {}
@Job('narrow', { concurrency: 2 })
class Narrow extends Text {}
@Job('keyed', { concurrency: { limit: 1, key: ({ text }: Keyed) => text[0]! } })
class Keyed extends Text {}
@Job('metered', { rateLimit: { max: 3, per: '1h' } })
class Metered extends Text {}
@Job('foreign')
class Foreign extends Text {}

let handle: (params: any, run: JobRun<any>) => unknown;
let started: string[];

@Injectable()
class Handlers {
  private run(params: Text, run: JobRun) {
    started.push(params.text);
    return handle(params, run);
  }
  @Handles(Write) write(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Other) other(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Loose) loose(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Brief) brief(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Unique) unique(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Narrow) narrow(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Keyed) keyed(params: Text, run: JobRun) {
    return this.run(params, run);
  }
  @Handles(Metered) metered(params: Text, run: JobRun) {
    return this.run(params, run);
  }
}

@Controller()
class Page {
  @Get() show() {}
}

describe('jobs', () => {
  let host: HostApp;
  let jobs: JobQueueGroup;
  let dataSource: DataSource;
  const run = (options = {}) => host.get(JobRunner).run(options);
  const write = (text: string) => dataSource.getRepository(Note).insert({ text });
  const notes = async () => (await host.database.query('SELECT text FROM notes ORDER BY id')).map(({ text }) => text);
  const texts = (...values: string[]) => values.map((text) => ({ text }));
  const many = (count: number, prefix = '') => Array.from({ length: count }, (_, n) => ({ text: `${prefix}${n}` }));
  const operate = (work: () => unknown) => host.get(Operations).run({ source: 'request', actor: 'test' }, work);
  const second = (options: HostOptions = {}) =>
    startHostApp({ database: host.database, entities: [Note], providers: [Handlers], ...options });
  const undo = () => Promise.reject(new Error('undo'));

  beforeAll(async () => {
    host = await startHostApp({ entities: [Note], providers: [Handlers], poolSize: 4 });
    [jobs, dataSource] = [host.get(JobQueueGroup), host.get(DataSource)];
  });
  beforeEach(async () => {
    started = [];
    handle = ({ text }) => write(text);
    for (const table of ['notes', 'orloj_jobs', 'orloj_notifications'])
      await host.database.query(`DELETE FROM ${table}`);
  });

  describe('push', () => {
    it('hands the handler its parameters as they were pushed, and shows no excluded one', async () => {
      const params = {
        text: `'; DROP TABLE notes; -- ? \\ 🕰`,
        at: new Date('2030-01-02T03:04:05.006Z'),
        secret: 'key',
      };
      const id = await jobs.push(Write, params);
      expect(host.get(JobRegistry).viewOf((await jobs.find(id))!).params).toEqual({
        text: params.text,
        at: params.at.toJSON(),
      });
      let received;
      handle = (given, { id: runId }) => (received = { ...given, runId });
      expect(await run()).toMatchObject({ reason: 'none-ready', done: 1 });
      expect(received).toEqual({ ...params, runId: id });
    });

    it('refuses an unknown type, and invalid or oversized parameters, and then stores none of the batch', async () => {
      await expect(jobs.push(Text, { text: 'a' })).rejects.toThrow(/Text is not a job type/);
      await expect(jobs.push(Write, [{ text: 'a' }, { text: 5 as never }])).rejects.toThrow(
        /write: text must be a string/,
      );
      await expect(jobs.push(Write, { text: 'a', txet: 'b' } as Write)).rejects.toThrow(/txet should not exist/);
      await expect(jobs.push(Write, { text: 'ř'.repeat(600_000) })).rejects.toThrow(/1200011 bytes.*1 MB/);
      await expect(jobs.push(Write, { text: 'a' }, { delay: 'soon' })).rejects.toThrow(/not a duration/);
      expect(() => jobs.lazyPush(Write, {} as Write)).toThrow(/text must be a string/);
      await expect(run({ types: ['writ'] })).rejects.toThrow(/'writ'. Known types: brief, keyed/);
      expect(await jobs.get(Write).getSize()).toBe(0);
    });

    it('answers the right id for each of many pushes that share an INSERT, and for a batch of several', async () => {
      const singles = await Promise.all(many(20, 's').map((params) => jobs.push(Write, params)));
      const batch = await jobs.push(Write, many(2500, 'b'));
      const rows = await host.database.query('SELECT id, params FROM orloj_jobs');
      const textOf = new Map(rows.map(({ id, params }) => [id, JSON.parse(params)]));
      expect([...singles, ...batch].map((id) => textOf.get(id))).toEqual([...many(20, 's'), ...many(2500, 'b')]);
    });

    async function byHand(work: () => Promise<unknown>) {
      const runner = dataSource.createQueryRunner();
      await runner.startTransaction();
      try {
        await work();
        await runner.commitTransaction();
      } catch (error) {
        await runner.rollbackTransaction();
        throw error;
      } finally {
        await runner.release();
      }
    }

    it.each<[string, (work: () => Promise<unknown>) => Promise<unknown>]>([
      ["Orloj's transaction", (work) => host.get(UnitOfWork).transaction(work)],
      ["the host's callback", (work) => dataSource.transaction(work)],
      ["the host's query runner", byHand],
      ["the host's query runner in a request", (work) => operate(() => byHand(work))],
    ])('joins %s', async (_name, transaction) => {
      await expect(transaction(() => jobs.push(Write, { text: 'undone' }).then(undo))).rejects.toThrow('undo');
      const [pushed, commit] = [gate(), gate()];
      const committing = transaction(() =>
        jobs.push(Write, { text: 'kept' }).then(() => (pushed.open(), commit.opened)),
      );
      await pushed.opened;
      expect(await run()).toMatchObject({ done: 0 });
      commit.open();
      await committing;
      await run();
      expect(started).toEqual(['kept']);
    });

    it('asks for a manager where two transactions could be meant, and stays out of a save beside it', async () => {
      await operate(async () => {
        await Promise.all([dataSource.manager.save(Note, { text: 'beside' }), jobs.push(Write, { text: 'alone' })]);
        const [first, other] = [dataSource.createQueryRunner(), dataSource.createQueryRunner()];
        await first.startTransaction();
        await other.startTransaction();
        await expect(jobs.push(Write, { text: 'unclear' })).rejects.toThrow(/Pass \{ manager \}/);
        await jobs.push(Write, { text: 'first' }, { manager: first.manager });
        await jobs.push(Write, { text: 'other' }, { manager: other.manager });
        await jobs.push(Write, { text: 'neither' }, { manager: dataSource.manager });
        await first.commitTransaction().then(() => first.release());
        await other.rollbackTransaction().then(() => other.release());
        await expect(jobs.push(Write, { text: 'late' }, { manager: first.manager })).rejects.toThrow(/has ended/);
      });
      await run({ concurrency: 1 });
      expect(started).toEqual(['alone', 'first', 'neither']);
    });

    it('stores lazy jobs at the end of the operation, without those of a rolled-back transaction', async () => {
      const operationId = await operate(async () => {
        jobs.lazyPush(Write, texts('a', 'b'));
        await dataSource.transaction(async () => (jobs.lazyPush(Write, { text: 'undone' }), undo())).catch(() => {});
        jobs.lazyPush(Write, { text: 'c' });
        expect(await jobs.get(Write).getSize()).toBe(0);
        return currentOperation.get()!.id;
      });
      const stored = await jobs.get(Write).list('ready');
      expect(stored.map(({ payload }) => JSON.parse(payload))).toEqual(texts('a', 'b', 'c'));
      expect(stored[0]!.pushedBy).toBe(operationId);
    });

    it("commits a job's lazy jobs with it, or not at all", async () => {
      handle = async ({ text }) => {
        jobs.lazyPush(Foreign, { text });
        await dataSource.transaction(async () => (jobs.lazyPush(Foreign, { text: 'nested' }), undo())).catch(() => {});
        return text !== 'fails';
      };
      await jobs.push(Write, texts('works', 'fails'));
      await jobs.push(Loose, { text: 'loose' });
      await run();
      const stored = await jobs.get(Foreign).list('ready');
      expect(stored.map(({ payload }) => JSON.parse(payload).text as string).sort()).toEqual(['loose', 'works']);
    });

    it('runs a deferred job in place, and stores it if that fails or a hundred updates wait', async () => {
      handle = async ({ text }) => (await write(text), text !== 'fails');
      await operate(() => ['works', 'fails'].forEach((text) => jobs.defer(Write, { text })));
      expect([await notes(), await jobs.get(Write).getSize()]).toEqual([['works'], 1]);
      await operate(() => many(103).forEach((params) => jobs.defer(Other, params)));
      expect([await notes(), await jobs.get(Other).getSize()]).toEqual([['works', '100', '101', '102'], 100]);
    });
  });

  describe('a failure', () => {
    it('rolls back, climbs the ladder, and ends abandoned with a notification until a person retries it', async () => {
      handle = async ({ text }, { attempt }) => (await write(text), attempt % 2 ? false : undo());
      const id = await jobs.push(Write, { text: 'a' });
      for (const minutes of [1, 5, 30, 120]) {
        expect(await run()).toMatchObject({ failed: 1 });
        host.get(Clock).advance(minutes * 60_000 - 20_000);
        expect(await run()).toMatchObject({ failed: 0, abandoned: 0 });
        host.get(Clock).advance(minutes * 12_000 + 20_000);
      }
      expect(await run()).toMatchObject({ abandoned: 1 });
      expect(await jobs.find(id)).toMatchObject({
        state: 'abandoned',
        failures: 5,
        error: 'The handler returned false.',
      });
      expect(await host.database.query('SELECT type, target_id FROM orloj_notifications')).toEqual([
        { type: 'JOB_ABANDONED', target_id: String(id) },
      ]);
      handle = ({ text }) => write(text);
      expect(await jobs.get(Write).retryAbandoned()).toBe(1);
      await run();
      expect(await notes()).toEqual(['a']);
    });

    it("follows a type's own attempts and backoff, and keeps the writes of one without a transaction", async () => {
      handle = ({ text }) => write(text).then(undo);
      await jobs.push(Loose, { text: 'a' });
      await run();
      host.get(Clock).advance('12s');
      expect(await run()).toMatchObject({ abandoned: 1 });
      expect(await notes()).toEqual(['a', 'a']);
    });

    it('abandons at once on a permanent error, or a payload that no longer validates or parses', async () => {
      handle = () => Promise.reject(new PermanentError('No such order.'));
      const ids = await jobs.push(Write, texts('a', 'b', 'c'));
      await host.database.query('UPDATE orloj_jobs SET params = ? WHERE id = ?', ['{"txt":"b"}', ids[1]]);
      await host.database.query('UPDATE orloj_jobs SET params = ? WHERE id = ?', ['{"tex', ids[2]]);
      expect(await run()).toMatchObject({ abandoned: 3 });
      expect(await Promise.all(ids.map(async (id) => (await jobs.find(id))!.error))).toEqual([
        'No such order.',
        expect.stringMatching(/no longer valid.*text must be a string/),
        expect.stringMatching(/cannot be read/),
      ]);
    });

    it('abandons a job only together with its notification', async () => {
      handle = () => Promise.reject(new PermanentError('No such order.'));
      const site = await second();
      const id = await jobs.push(Write, { text: 'a' });
      await host.database.query('RENAME TABLE orloj_notifications TO mislaid');
      const running = site.get(JobRunner).run();
      await waitFor(() => site.logs.some((line) => /Jobs.*orloj_notifications/.test(line)));
      const { state } = (await jobs.find(id))!;
      await host.database.query('RENAME TABLE mislaid TO orloj_notifications');
      expect([state, await running]).toMatchObject(['running', { abandoned: 1 }]);
      expect(await host.database.query('SELECT target_id FROM orloj_notifications')).toEqual([
        { target_id: String(id) },
      ]);
    });

    it('ends a job at its timeout, in the middle of a statement too, and refuses its late write', async () => {
      const late = gate<unknown>();
      handle = async () => {
        await write('early');
        await dataSource.query('DO SLEEP(5)').catch(() => {});
        late.open(await write('late').catch((error: unknown) => error));
      };
      const id = await jobs.push(Brief, { text: 'a' });
      expect(await run()).toMatchObject({ failed: 1 });
      expect(await late.opened).toMatchObject({ name: 'TransactionEndedError' });
      expect([await notes(), (await jobs.find(id))!.error]).toEqual([[], 'Timed out after 1000 ms.']);
    });

    it('costs no attempt when the connection was lost', async () => {
      handle = async ({ text }) => {
        const [{ id }] = await dataSource.query('SELECT CONNECTION_ID() AS id');
        if (started.length === 1) await host.database.query(`KILL ${id}`);
        await write(text);
      };
      const id = await jobs.push(Write, { text: 'a' });
      expect(await run({ maxJobs: 1 })).toMatchObject({ returned: 1 });
      expect(await jobs.find(id)).toMatchObject({ failures: 0 });
      await run({ maxJobs: 1, wait: true });
      expect(await notes()).toEqual(['a']);
    });

    it('resumes from the last checkpoint, with each effect once', async () => {
      handle = async (_params, job: JobRun<number>) => {
        for (let step = job.state ?? 0; step < 4; step++) {
          await write(`step ${step}`);
          if (step === 2 && job.attempt === 1) await undo();
          await job.checkpoint(step + 1);
        }
      };
      await jobs.push(Write, { text: 'a' });
      await run();
      expect(await notes()).toEqual(['step 0', 'step 1']);
      host.get(Clock).advance('2m');
      expect(await run()).toMatchObject({ done: 1 });
      expect(await notes()).toEqual(['step 0', 'step 1', 'step 2', 'step 3']);
    });

    it("forgives a job's crashes only at a checkpoint that gets further", async () => {
      const crashes: number[] = [];
      handle = async (_params, job) => {
        for (const page of [7, 8]) {
          await job.checkpoint({ page });
          crashes.push((await host.database.query('SELECT crashes FROM orloj_jobs'))[0].crashes);
        }
      };
      await jobs.push(Write, { text: 'a' });
      await host.database.query('UPDATE orloj_jobs SET crashes = 1, checkpoint = ?', ['{"page":7}']);
      await run();
      expect(crashes).toEqual([1, 0]);
    });

    it.each([Write, Loose])('refuses the commit and the checkpoint of a %p whose claim is gone', async (type) => {
      handle = async ({ text }, job) => {
        await host.database.query('UPDATE orloj_jobs SET owner = -2 WHERE id = ?', [job.id]);
        await host.get(UnitOfWork).transaction(() => write(text));
        if (text === 'saves') await job.checkpoint(1);
      };
      await jobs.push(type, texts('commits', 'saves'));
      expect(await run()).toMatchObject({ done: 0, returned: 2 });
      expect(await notes()).toEqual([]);
    });
  });

  it('shows progress to another instance, which can cancel the job through its signal', async () => {
    handle = async ({ text }, { progress, signal }) => {
      await write(text);
      progress({ done: 3, total: 10 });
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
    };
    const [id, waiting] = [
      await jobs.push(Write, { text: 'a' }),
      await jobs.push(Write, { text: 'b' }, { delay: '1h' }),
    ];
    const running = run();
    const others = (await second()).get(JobQueueGroup);
    await waitFor(async () => (await others.find(id))!.progress?.done === 3);
    expect([await others.cancel(id), await others.cancel(waiting), await others.cancel(0)]).toEqual([
      true,
      true,
      false,
    ]);
    expect(await running).toMatchObject({ cancelled: 1 });
    expect([await notes(), await others.get(Write).getCounts()]).toMatchObject([[], { cancelled: 2, running: 0 }]);
  });

  it('runs a job whose claim committed without the worker hearing of it', async () => {
    const finish = gate();
    handle = ({ text }) => (text === 'first' ? finish.opened : finish.open());
    await jobs.push(Write, { text: 'first' });
    const unheard = await jobs.push(Write, { text: 'unheard' }, { delay: '1h' });
    const running = run({ maxJobs: 2, wait: true });
    await waitFor(() => started.length === 1);
    const [{ owner }] = await host.database.query('SELECT MAX(owner) AS owner FROM orloj_jobs');
    await host.database.query('UPDATE orloj_jobs SET owner = ? WHERE id = ?', [owner, unheard]);
    expect(await running).toMatchObject({ done: 2 });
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

    it('starts a twin of a running job only after it, on any worker', async () => {
      const finish = gate();
      handle = () => (started.length === 1 && finish.opened.then(() => true)) || true;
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
      handle = ({ text }) => (text === 'parent' && jobs.push(Unique, { text: 'child' })) || true;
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
    it('runs by priority and then by age, and a delayed job once its time has come', async () => {
      await jobs.push(Write, { text: 'low' }, { priority: -1 });
      await jobs.push(Write, texts('first', 'second'));
      await jobs.push(Write, { text: 'urgent' }, { priority: 5 });
      await jobs.push(Write, { text: 'due' }, { priority: 3, delay: '1h' });
      await jobs.push(Write, { text: 'not yet' }, { priority: 9, delay: '3h' });
      host.get(Clock).advance('1h');
      expect(await jobs.get(Write).getCounts()).toEqual({
        ready: 5,
        delayed: 1,
        running: 0,
        abandoned: 0,
        cancelled: 0,
      });
      await run({ concurrency: 1 });
      expect(started).toEqual(['urgent', 'due', 'first', 'second', 'low']);
    });

    it.each([
      [Narrow, ['a0', 'a1']],
      [Keyed, ['a0', 'b0']],
    ])('holds the concurrency of %p across workers', async (type, first) => {
      const finish = gate();
      handle = () => finish.opened;
      await jobs.push(type, [...many(30, 'a'), ...many(3, 'b')]);
      const running = run({ concurrency: 10 });
      await waitFor(() => started.length === 2);
      expect(await (await second()).get(JobRunner).run()).toMatchObject({ reason: 'none-possible', done: 0 });
      expect(started).toEqual(first);
      finish.open();
      expect(await running).toMatchObject({ reason: 'none-ready', done: 33 });
    });

    it("does not read a busy key's whole backlog for each claim, and still reaches the jobs behind it", async () => {
      const [backlog, runs] = [10_000, 30];
      const { sql } = host.get(JobConnections).forClaims;
      const reads = async () =>
        Number((await sql.selectOne<any>("SHOW SESSION STATUS LIKE 'Handler_read_next'")).Value);
      handle = ({ text }) => text !== 'a5' || jobs.push(Keyed, { text: 'c' });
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
      await host.database.query('DELETE FROM orloj_job_types');
      const finish = gate();
      await jobs.push(Write, many(200));
      const stop = new AbortController();
      const site = await second();
      // Its jobs come while the only slot is taken, with others in line.
      handle = async (_params, { id }) => {
        if ((await jobs.find(id! + 1))?.state !== 'running') return;
        await site.get(UnitOfWork).outsideTransaction(() => site.get(JobQueueGroup).push(Metered, many(3, 'm')));
        await finish.opened;
      };
      const running = site.get(JobRunner).run({ concurrency: 1, signal: stop.signal });
      await waitFor(
        async () =>
          (await host.database.query("SELECT 1 FROM orloj_jobs WHERE type = 'metered' AND claims > 0")).length > 0,
      ).finally(() => (stop.abort(), finish.open()));
      await running;
      handle = () => true;
      expect(await site.get(JobRunner).run({ types: [Metered] })).toMatchObject({ done: 3 });
    });

    it('gives another type its turn while one has thousands waiting', async () => {
      handle = ({ text }) => text !== '0' || jobs.push(Other, { text: 'other' });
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
      handle = async (_params, { id }) => {
        if ((await jobs.find(id! + 2))?.state === 'running' && (await jobs.cancel(id! + 2))) stop.abort();
      };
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
      handle = async ({ text }) => {
        await write(text);
        const own = dataSource.createQueryRunner();
        await own.query('DO 1').finally(() => own.release());
      };
      await jobs.push(Write, many(60));
      expect(await run({ concurrency: 20 })).toMatchObject({ done: 60 });
    });

    it('leaves half of the pool to the host, and takes no connection for a job without a query', async () => {
      const finish = gate();
      handle = () => finish.opened;
      await jobs.push(Write, many(5));
      const running = run();
      await waitFor(() => started.length > 0);
      expect(await jobs.get(Write).getCounts()).toMatchObject({ running: 2, ready: 3 });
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

  it('keeps its heartbeat while the host holds the whole pool', async () => {
    handle = () => true;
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
    handle = async ({ text }, { signal }) => {
      await (text === 'quick' ? closing.opened : new Promise((resolve) => signal.addEventListener('abort', resolve)));
      await site.get(DataSource).getRepository(Note).insert({ text });
    };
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
});
