import { Exclude, Type } from 'class-transformer';
import { IsOptional, IsString, ValidateNested } from 'class-validator';
import { Socket } from 'node:net';
import { Job, JobFailedError, JobQueueGroup, PermanentError } from '../../../src/core/index.js';
import { HistoryPruning } from '../../../src/core/maintenance/history.pruning.js';
import { JobCounter } from '../../../src/core/maintenance/job.counter.js';
import { waitFor } from '../../support/wait-for.js';
import { Other, Text, Unique, Write } from './job-types.js';
import { advance, handle, host, jobs, many, notes, rowsIn, run, second, stateOf, useSite, write } from './site.js';

class Card {
  @IsString() holder!: string;
  @IsString() @Exclude() number!: string;
}
@Job('mail', { keep: '30d', tags: ({ text }) => [`order:${text}`] })
class Mail extends Text {
  @IsOptional() @ValidateNested() @Type(() => Card) cards?: Card[];
}
@Job('fleeting', { keep: false, tags: () => ['fleeting'] })
class Fleeting extends Text {}

useSite([Write, Other, Unique, Mail, Fleeting], () => ({ orloj: { jobs: { maxHistory: 20 } } }));

const idsFound = async (query: Parameters<typeof jobs.search>[0]) =>
  (await jobs.search(query)).items.map(({ id }) => id);

describe('a job that is done', () => {
  it("keeps its result, its times and each attempt's error and stack", async () => {
    const id = await jobs.push(Write, { text: 'a' });
    handle(function sendIt(_params, { attempt }) {
      if (attempt === 1) throw new Error('The line\nwas busy.');
      return { sentAt: new Date(0), to: "o'brien\\" };
    });
    await run();
    advance('2m');
    await run();

    const job = (await jobs.find(id))!;
    expect(job).toMatchObject({
      state: 'done',
      error: null,
      params: { text: 'a' },
      result: { sentAt: '1970-01-01T00:00:00.000Z', to: "o'brien\\" },
      attempts: [
        { outcome: 'failed', error: 'The line\nwas busy.', stack: expect.stringContaining('sendIt') },
        { outcome: 'done', error: null, stack: null },
      ],
    });
    const times = [job.createdAt, job.runAt, job.startedAt!, job.finishedAt!].map(Number);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(await jobs.get(Write).getSize()).toBe(0);
    expect(await jobs.cancel(id)).toBe(false);
  });

  it('has its own result among many that finish in one statement', async () => {
    const ids = await jobs.push(Write, many(200));
    handle(({ text }) => (Number(text) % 3 ? `result ${text}` : undefined));
    await run();
    const { items } = await jobs.search({ limit: 200 });
    expect(items.reverse().map(({ id, result }) => [id, result])).toEqual(
      ids.map((id, n) => [id, n % 3 ? `result ${n}` : undefined]),
    );
  });

  const circular: any = {};
  circular.self = circular;
  it.each([
    ['too large', 'x'.repeat(70_000), /over 64 kB/],
    ['too large in bytes', 'ž'.repeat(40_000), /over 64 kB/],
    ['circular', circular, /circular/],
    ['a map', { sizes: new Map([[1, 2]]) }, /Map is not JSON/],
    ['not a number', NaN, /NaN is not JSON/],
    ['a socket', new Socket(), /not JSON|circular/],
    ['unwilling', { toJSON: () => JSON.parse('{') }, /was not kept/],
  ])('stays done when its result is %s', async (_what, result, why) => {
    const id = await jobs.push(Write, { text: 'a' });
    handle(async () => (await write('a'), result));
    expect(await run()).toMatchObject({ done: 1 });
    expect(await jobs.find(id)).toMatchObject({ state: 'done', resultOmitted: expect.stringMatching(why) });
    expect(await notes()).toEqual(['a']);
    await expect(jobs.waitFor(id)).rejects.toThrow(why);
  });

  it('has no @Exclude field left in its row: not nested, not in its result, not when superseded', async () => {
    const cards = [{ holder: 'A', number: 'hunter2' }];
    await jobs.push(Write, [{ text: 'plain' }, { text: 'a', secret: 'hunter2' }]);
    const id = await jobs.push(Mail, { text: 'b', cards });
    await jobs.push(Write, { text: 'old', secret: 'hunter2' }, { root: { signature: 'r', time: new Date(1) } });
    await jobs.push(Write, { text: 'new' }, { root: { signature: 'r', time: new Date(2) } });
    expect(JSON.stringify([await jobs.find(id), await jobs.search()])).not.toContain('hunter2');
    handle(async (params, job) => (await job.checkpoint(params), params));
    expect(await run()).toMatchObject({ done: 4, superseded: 1 });

    expect(JSON.stringify(await host.database.query('SELECT * FROM orloj_jobs'))).not.toContain('hunter2');
    const shown = { text: 'b', cards: [{ holder: 'A' }] };
    expect(await jobs.find(id)).toMatchObject({ params: shown, result: shown });
    expect(await jobs.find(id + 1)).toMatchObject({ state: 'done', superseded: true, attempts: [] });
  });

  it('has its secrets wiped although its handler has taken them out of the parameters, or they are large', async () => {
    const text = 'kůň 🐎 '.repeat(20_000);
    const id = await jobs.push(Mail, { text: 'a', cards: [{ holder: text, number: 'hunter2' }] });
    handle(async (params: Mail, job) => {
      if (job.attempt === 1) return job.checkpoint({ text }).then(() => false);
      return { isWhole: params.cards!.pop()!.holder === text && job.state.text === text };
    });
    await run();
    advance('2m');
    await run();
    expect(JSON.stringify(await host.database.query('SELECT params FROM orloj_jobs'))).not.toContain('hunter2');
    expect(await jobs.find(id)).toMatchObject({ params: { cards: [{ holder: text }] }, result: { isWhole: true } });
  });

  it('names the twin that ran in its place', async () => {
    const [first, twin] = await jobs.push(Unique, [{ text: 'a' }, { text: 'a' }]);
    handle(() => 'once');
    await run();
    expect(await jobs.find(twin!)).toMatchObject({ state: 'done', mergedInto: first, attempts: [] });
    expect(await jobs.waitFor(twin!)).toBe('once');
  });

  it('leaves no row with keep: false', async () => {
    await jobs.push(Fleeting, [{ text: 'writes' }, { text: 'does nothing' }]);
    handle(({ text }) => (text === 'writes' ? write(text) : undefined));
    await run();
    expect([await rowsIn('jobs'), await rowsIn('job_links'), await rowsIn('job_follow_ups')]).toEqual([0, 0, 0]);
  });
});

describe('pruning', () => {
  it('removes each type at its own age, with its tags, and leaves abandoned jobs', async () => {
    const [week, month] = [
      await jobs.push(Write, { text: 'a' }, { tags: ['t'] }),
      await jobs.push(Mail, { text: 'b' }),
    ];
    const [abandoned, cancelled] = await jobs.push(Other, [{ text: 'bad' }, { text: 'c' }]);
    await jobs.cancel(cancelled!);
    handle(({ text }) => text !== 'bad' || Promise.reject(new PermanentError('No.')));
    await run();
    const states = () => Promise.all([week, month, abandoned!, cancelled!].map(stateOf));

    advance('6d');
    await host.get(HistoryPruning).pruneAll();
    expect(await states()).toEqual(['done', 'done', 'abandoned', 'cancelled']);
    advance('2d');
    expect([await stateOf(week), await idsFound({ tag: 't' })]).toEqual([undefined, []]);
    await host.get(HistoryPruning).pruneAll();
    expect(await states()).toEqual([undefined, 'done', 'abandoned', undefined]);
    expect([await rowsIn('jobs'), await rowsIn('job_links')]).toEqual([2, 1]);
  });

  it('keeps to the cap as jobs finish, at the cost of the type that has the most', async () => {
    const mails = await jobs.push(Mail, many(5));
    const flood = await jobs.push(Write, many(2000));
    handle(() => {});
    await run({ concurrency: 1 });
    await host.get(JobCounter).write();
    await waitFor(async () => (await rowsIn('jobs')) === 20);
    expect((await idsFound({})).reverse()).toEqual([...mails, ...flood.slice(-15)]);
  });
});

describe('search', () => {
  it('finds by tag, key, type and state, newest first and page by page', async () => {
    const [a, b] = await jobs.push(Mail, [{ text: '4711' }, { text: '4712' }], { tags: ['news'] });
    await run();
    const c = await jobs.push(Other, { text: 'c' }, { tags: ['order:4711'], key: 'k', delay: '1h' });
    const crowd = await jobs.push(Write, many(6000));

    expect(await idsFound({ tag: 'order:4711' })).toEqual([c, a]);
    expect(await idsFound({ tag: 'order:4711', state: 'done' })).toEqual([a]);
    expect(await idsFound({ tag: 'order:4711', key: 'k' })).toEqual([c]);
    expect(await idsFound({ tag: 'ORDER:4711' })).toEqual([]);
    expect(await idsFound({ type: Mail })).toEqual([b, a]);
    expect(await idsFound({ state: 'delayed' })).toEqual([c]);
    expect((await jobs.find(a!))!.tags).toEqual(['order:4711', 'news']);

    const paged: number[] = [];
    for (let cursor: string | undefined, more = true; more;) {
      const { items, next } = await jobs.search({ limit: 1000, cursor });
      paged.push(...items.map(({ id }) => id));
      [cursor, more] = [next ?? undefined, !!next];
    }
    expect(paged.reverse()).toEqual([a, b, c, ...crowd]);
  });

  it('finds text in parameters and errors as it is written, and never in a secret or a name', async () => {
    const [name, quoted, failed] = await jobs.push(Write, [
      { text: 'Žofie 100%', secret: 'hunter2' },
      { text: 'say "hi" \\ bye' },
      { text: 'fails' },
    ]);
    handle(({ text }) => Promise.reject(new Error(text === 'fails' ? 'Mailbox full' : 'No.')));
    await run();
    const found = (text: string) => idsFound({ text });
    expect(await Promise.all(['žOFIE', '0%', '"hi" \\', 'mailbox'].map(found))).toEqual([
      [name],
      [name],
      [quoted],
      [failed],
    ]);
    expect(await Promise.all(['hunter2', 'secret', 'text', '_', "' OR '1"].map(found))).toEqual([[], [], [], [], []]);
  });

  it.each([
    [{ tags: 'a' }, /no option 'tags'/],
    [{ state: 'finished' }, /state must be one of/],
    [{ tag: 7 }, /tag must be a string/],
    [{ limit: 0 }, /limit must be/],
    [{ cursor: 'x' }, /cursor must be/],
  ])('refuses %j', (query, message) => expect(jobs.search(query as never)).rejects.toThrow(message));
});

describe('waitFor', () => {
  it('answers results from another instance, through a retry', async () => {
    const ids = await jobs.push(Write, many(3));
    const other = (await second()).get(JobQueueGroup);
    const results = Promise.all(ids.map((id) => other.waitFor(id)));
    handle(({ text }, { attempt }) => (text === '1' && attempt === 1 ? false : { text }));
    await run();
    advance('2m');
    await run();
    expect(await results).toEqual(many(3));
  });

  it('says why there is no result', async () => {
    const [bad, cancelled] = await jobs.push(Write, many(2));
    const waiting = await jobs.push(Write, { text: 'later' }, { delay: '1h' });
    await jobs.cancel(cancelled!);
    handle(() => Promise.reject(new PermanentError('No such order.')));
    await run();

    await expect(jobs.waitFor(bad!)).rejects.toThrow(new JobFailedError((await jobs.find(bad!))!));
    await expect(jobs.waitFor(bad!)).rejects.toThrow('was abandoned: No such order.');
    await expect(jobs.waitFor(cancelled!)).rejects.toMatchObject({ name: 'JobFailedError', state: 'cancelled' });
    await expect(jobs.waitFor(waiting, { timeout: 20 })).rejects.toThrow('has not ended within 20 ms');
    await expect(jobs.waitFor(waiting, { signal: AbortSignal.abort(new Error('left')) })).rejects.toThrow('left');
    await expect(jobs.waitFor(waiting + 1)).rejects.toThrow('There is no job');
    const atClose = jobs.waitFor(waiting).catch((error) => error.name);
    await host.close();
    expect(await atClose).toBe('ShutdownError');
  });
});
