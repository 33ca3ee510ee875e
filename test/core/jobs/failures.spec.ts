import { Clock, JobRunner, PermanentError, UnitOfWork } from '../../../src/core/index.js';
import { gate } from '../../support/host-app.js';
import { waitFor } from '../../support/index.js';
import { Brief, HANDLED, Loose, Write } from './job-types.js';
import { dataSource, handle, host, jobs, notes, run, second, started, texts, undo, useSite, write } from './site.js';

useSite(HANDLED);

it('rolls back, climbs the ladder, and ends abandoned with a notification until a person retries it', async () => {
  handle(async ({ text }, { attempt }) => (await write(text), attempt % 2 ? false : undo()));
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
  handle(({ text }) => write(text));
  expect(await jobs.get(Write).retryAbandoned()).toBe(1);
  await run();
  expect(await notes()).toEqual(['a']);
});

it("follows a type's own attempts and backoff, and keeps the writes of one without a transaction", async () => {
  handle(({ text }) => write(text).then(undo));
  await jobs.push(Loose, { text: 'a' });
  await run();
  host.get(Clock).advance('12s');
  expect(await run()).toMatchObject({ abandoned: 1 });
  expect(await notes()).toEqual(['a', 'a']);
});

it('abandons at once on a permanent error, or a payload that no longer validates or parses', async () => {
  handle(() => Promise.reject(new PermanentError('No such order.')));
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
  handle(() => Promise.reject(new PermanentError('No such order.')));
  const site = await second();
  const id = await jobs.push(Write, { text: 'a' });
  await host.database.query('RENAME TABLE orloj_notifications TO mislaid');
  const running = site.get(JobRunner).run();
  await waitFor(() => site.logs.some((line) => /Jobs.*orloj_notifications/.test(line)));
  const { state } = (await jobs.find(id))!;
  await host.database.query('RENAME TABLE mislaid TO orloj_notifications');
  expect([state, await running]).toMatchObject(['running', { abandoned: 1 }]);
  expect(await host.database.query('SELECT target_id FROM orloj_notifications')).toEqual([{ target_id: String(id) }]);
});

it('ends a job at its timeout, in the middle of a statement too, and refuses its late write', async () => {
  const late = gate<unknown>();
  handle(async () => {
    await write('early');
    await dataSource.query('DO SLEEP(5)').catch(() => {});
    late.open(await write('late').catch((error: unknown) => error));
  });
  const id = await jobs.push(Brief, { text: 'a' });
  expect(await run()).toMatchObject({ failed: 1 });
  expect(await late.opened).toMatchObject({ name: 'TransactionEndedError' });
  expect([await notes(), (await jobs.find(id))!.error]).toEqual([[], 'Timed out after 1000 ms.']);
});

it('costs no attempt when the connection was lost', async () => {
  handle(async ({ text }) => {
    const [{ id }] = await dataSource.query('SELECT CONNECTION_ID() AS id');
    if (started.length === 1) await host.database.query(`KILL ${id}`);
    await write(text);
  });
  const id = await jobs.push(Write, { text: 'a' });
  expect(await run({ maxJobs: 1 })).toMatchObject({ returned: 1 });
  expect(await jobs.find(id)).toMatchObject({ failures: 0 });
  await run({ maxJobs: 1, wait: true });
  expect(await notes()).toEqual(['a']);
});

it("forgives a job's crashes only at a checkpoint that gets further", async () => {
  const crashes: number[] = [];
  handle(async (_params, job) => {
    for (const page of [7, 8]) {
      await job.checkpoint({ page });
      crashes.push((await host.database.query('SELECT crashes FROM orloj_jobs'))[0].crashes);
    }
  });
  await jobs.push(Write, { text: 'a' });
  await host.database.query('UPDATE orloj_jobs SET crashes = 1, checkpoint = ?', ['{"page":7}']);
  await run();
  expect(crashes).toEqual([1, 0]);
});

it.each([Write, Loose])('refuses the commit and the checkpoint of a %p whose claim is gone', async (type) => {
  handle(async ({ text }, job) => {
    await host.database.query('UPDATE orloj_jobs SET owner = -2 WHERE id = ?', [job.id]);
    await host.get(UnitOfWork).transaction(() => write(text));
    if (text === 'saves') await job.checkpoint(1);
  });
  await jobs.push(type, texts('commits', 'saves'));
  expect(await run()).toMatchObject({ done: 0, returned: 2 });
  expect(await notes()).toEqual([]);
});
