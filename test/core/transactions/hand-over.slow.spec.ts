// One job's commit and the next job's first statement travel together. Neither may share the other's fate.
import { DataSource } from 'typeorm';
import { parseDatabaseUrl } from '../../../src/core/database/database-url.js';
import { Job, JobRunner } from '../../../src/core/index.js';
import { JobConnections } from '../../../src/core/jobs/job-connections.js';
import { gate } from '../../support/host-app.js';
import { onCleanup, waitFor } from '../../support/index.js';
import { FaultyProxy, type Link, targetOf, urlThrough } from '../../support/proxy.js';
import { Brief, Text, Write } from '../jobs/job-types.js';
import { aborted, advance, dataSource, handle, host, inOpenTransaction, jobs, notes } from '../jobs/site.js';
import { run, second, started, stateOf, useSite } from '../jobs/site.js';

@Job('hasty', { timeout: 2000, attempts: 1 })
class Hasty extends Text {}

useSite([Write, Brief, Hasty]);

interface Pair {
  /** A further statement of the first job. */
  alsoFirst?: string;
  nextFails?: boolean;
  nextType?: typeof Hasty;
  /** Options of the data source. */
  more?: object;
  isPaced?: boolean;
}

async function startBehindProxy(more?: object) {
  const proxy = await FaultyProxy.start(targetOf(host.database.url));
  onCleanup(() => proxy.stop());
  const options = { ...parseDatabaseUrl(urlThrough(proxy, host.database.url)), ...more };
  return { proxy, site: await second({ poolSize: 2, database: { ...host.database, options } }) };
}

/** Two jobs that each write a note, on one connection. The first is about to return, and the next waits with its write. */
async function startPair({ alsoFirst = 'DO 0', nextFails, nextType = Write, more, isPaced }: Pair = {}) {
  const { proxy, site } = await startBehindProxy(more);
  const query = (sql: string) => site.get(DataSource).query(sql);
  const write = (text: string) => query(`INSERT INTO notes (text) VALUES ('${text}')`);

  // A connection is only handed on in its first moments, which a busy machine could miss.
  const { share } = site.get(JobConnections);
  const enter = share.enter.bind(share);
  share.enter = async (want) => ({ ...(await enter(want)), isWanted: () => true });

  const [hasWritten, mayEnd, nextSignal] = [gate(), gate(), gate<AbortSignal>()];
  handle(async ({ text }, { signal }) => {
    if (text === 'first') {
      await write(text).then(() => query(alsoFirst));
      hasWritten.open();
      return mayEnd.opened;
    }
    nextSignal.open(signal);
    await hasWritten.opened.then(() => write(text));
    return !nextFails;
  });
  const [first, next] = [await jobs.push(Write, { text: 'first' }), await jobs.push(nextType, { text: 'next' })];
  const running = site.get(JobRunner).run({ maxJobs: 2, ...(isPaced ? {} : { concurrency: 2 }) });
  await waitFor(() => ['write', 'hasty'].some((type) => share.tenantOf(type).waiters.length > 0));

  /** Lets the first job end, and keeps its commit from the server until the next job's write has been sent too. */
  const endAndHold = async () => {
    let [held, text] = [undefined as Link | undefined, ''];
    proxy.onRequest = (request, link) => {
      if (!held && request.includes('COMMIT AND CHAIN')) (held = link).server!.cork();
      if (link === held) text += request;
    };
    mayEnd.open();
    await waitFor(() => text.includes("('next')"));
    proxy.onRequest = undefined;
    return { link: held!, pass: () => held!.server!.uncork() };
  };
  return { first, next, running, end: mayEnd.open, endAndHold, nextSignal: nextSignal.opened, write, site };
}

const cancel = (id: number) => host.database.query(`UPDATE orloj_jobs SET cancel_requested = 1 WHERE id = ${id}`);

/** Answers the session in which a job's end waits for its row. */
function waitingEnd() {
  const query = `SELECT ID AS id FROM information_schema.PROCESSLIST
    WHERE DB = DATABASE() AND INFO LIKE '%finished_at%' AND INFO NOT LIKE '%PROCESSLIST%' AND STATE = 'Updating'`;
  return waitFor(async () => (await host.database.query(query))[0]?.id as number, { timeout: 20_000 });
}

it("sends the next job's write before the commit is answered, and leaves no transaction open", async () => {
  const { running, endAndHold, write } = await startPair();
  const { pass } = await endAndHold();
  expect(await notes()).toEqual([]);
  pass();
  expect(await running).toMatchObject({ done: 2 });
  await Promise.all([write('after'), write('after')]);
  expect(await notes()).toEqual(['first', 'next', 'after', 'after']);
});

it('hands a compressed connection on too', async () => {
  const { running, end } = await startPair({ more: { extra: { compress: true } } });
  end();
  expect([await running, await notes()]).toMatchObject([{ done: 2 }, ['first', 'next']]);
});

describe.each([
  { nextFails: false, kept: ['next'], nextState: 'done' },
  { nextFails: true, kept: [], nextState: 'delayed' },
])('a commit that fails, before a job that ends as $nextState,', ({ nextFails, kept, nextState }) => {
  const expectUndisturbed = async (next: number) => {
    expect([await notes(), await stateOf(next), started.toSorted()]).toEqual([kept, nextState, ['first', 'next']]);
  };

  it('as its job was cancelled', async () => {
    const { first, next, running, end } = await startPair({ nextFails });
    await cancel(first);
    end();
    expect(await running).toMatchObject({ cancelled: 1, abandoned: 0 });
    await expectUndisturbed(next);
  });

  it('in a deadlock, which has ended its transaction', async () => {
    const { first, next, running, end } = await startPair({ nextFails });
    const rival = dataSource.transaction(async (manager) => {
      // The server spares the transaction that has written more.
      for (let n = 0; n < 20; n++) await manager.query("INSERT INTO notes (text) VALUES ('rival')");
      await jobs.cancel(first);
      end();
      await waitingEnd();
      await manager.query('SELECT id FROM notes ORDER BY id LIMIT 1 FOR UPDATE');
      throw new Error('undo');
    });
    await expect(rival).rejects.toThrow('undo');
    expect(await running).toMatchObject({ returned: 1, abandoned: 0 });
    await expectUndisturbed(next);
  });

  it('as its statement was killed', async () => {
    const { first, next, running, end } = await startPair({ nextFails });
    const lock = await inOpenTransaction(() => jobs.cancel(first));
    end();
    await host.database.query(`KILL QUERY ${await waitingEnd()}`);
    await waitFor(async () => (await stateOf(next)) === nextState);
    await lock.rollBack();
    await running;
    expect(await stateOf(first)).toBe('delayed');
    await expectUndisturbed(next);
  });
});

it('abandons a job whose commit fails after a write to a MyISAM table, and not the next one', async () => {
  await host.database.query('CREATE TABLE legacy (id INT) ENGINE = MyISAM');
  const { first, running, end } = await startPair({ alsoFirst: 'INSERT INTO legacy VALUES (1)' });
  const lock = await inOpenTransaction(() => jobs.cancel(first));
  end();
  await host.database.query(`KILL QUERY ${await waitingEnd()}`);
  await waitFor(async () => (await notes()).includes('next'));
  await lock.rollBack();
  expect(await running).toMatchObject({ done: 1, abandoned: 1 });
  expect(await jobs.find(first)).toMatchObject({ error: expect.stringMatching(/MyISAM/) });
});

it.each(['before', 'after'])('does each job once if the connection is lost %s the commit', async (when) => {
  const { running, endAndHold, write, site } = await startPair();
  // As in older releases of mysql2.
  site.get(DataSource).logger.logQueryError = (error: any) => delete error.fatal;
  const { link, pass } = await endAndHold();
  if (when === 'before') link.close();
  else link.onReply = () => link.close();
  pass();
  expect(await running).toMatchObject({ returned: 2 });

  advance('1min');
  handle(({ text }) => write(text));
  expect(await run()).toMatchObject({ done: when === 'before' ? 2 : 1 });
  expect((await notes()).toSorted()).toEqual(['first', 'next']);
});

it("costs no attempt if a step's read loses its connection, whatever the driver calls that", async () => {
  const { proxy, site } = await startBehindProxy();
  site.get(DataSource).logger.logQueryError = (error: any) => delete error.fatal;
  handle((_params, job) => job.step('read', () => site.get(DataSource).query("SELECT 'doomed'")));
  await jobs.push(Hasty, { text: 'a' });
  void proxy.loseReplyTo(/doomed/, 'close');
  expect(await site.get(JobRunner).run({ maxJobs: 1 })).toMatchObject({ returned: 1, abandoned: 0 });
});

it('lets a commit through although the job behind it has timed out', async () => {
  const { running, endAndHold, nextSignal, next } = await startPair({ nextType: Hasty });
  const { link, pass } = await endAndHold();
  await aborted(await nextSignal);
  await outlast(2);
  expect(link.client.readable).toBe(true);
  pass();
  expect(await running).toMatchObject({ done: 1, abandoned: 1 });
  expect([await notes(), await stateOf(next)]).toEqual([['first'], 'abandoned']);
});

it("does not count the wait behind a commit against a job's timeout", async () => {
  const { running, endAndHold } = await startPair({ nextType: Hasty, isPaced: true });
  const { pass } = await endAndHold();
  await outlast(3);
  pass();
  expect(await running).toMatchObject({ done: 2 });
});

it("does not count it against TypeORM's limit on a statement's time either", async () => {
  const { first, running, end } = await startPair({ more: { enableQueryTimeout: true, maxQueryExecutionTime: 900 } });
  const lock = await inOpenTransaction(() => jobs.cancel(first));
  end();
  await waitingEnd();
  await outlast(1);
  await lock.rollBack();
  expect(await running).toMatchObject({ done: 2 });
});

/** Waits until so many jobs with a timeout of a second have timed out, one after the other. */
async function outlast(count: number) {
  handle((_params, { signal }) => aborted(signal));
  for (let n = 0; n < count; n++) await jobs.push(Brief, { text: 'witness' });
  expect(await run({ types: [Brief], concurrency: 1 })).toMatchObject({ failed: count });
}
