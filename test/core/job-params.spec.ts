import { Injectable } from '@nestjs/common';
import { Transform, Type } from 'class-transformer';
import { Allow } from 'class-validator';
import { Handles, Job, JobQueueGroup } from '../../src/core/index.js';
import type { JobRun } from '../../src/core/index.js';
import { OrlojTester, OrlojTestingModule } from '../../src/testing/index.js';
import { startHostApp } from '../support/host-app.js';
import type { HostApp } from '../support/host-app.js';

@Job('carry')
class Carry {
  @Allow() data?: unknown;
  @Allow() @Type(() => Date) at?: Date;
  @Allow() @Transform(({ value }) => value && new URL(value)) link?: URL;
}

@Job('save')
class Save {}

const received: Carry[] = [];
let onSave: (run: JobRun) => Promise<void>;

@Injectable()
class Handlers {
  @Handles(Carry) carry(params: Carry) {
    received.push(params);
  }
  @Handles(Save) save(_params: Save, run: JobRun) {
    return onSave(run);
  }
}

class Money {
  #cents = 100;
  get cents() {
    return this.#cents;
  }
}

const nested = (levels: number): unknown => Array.from({ length: levels }).reduce((inner) => ({ inner }), 1);

const NOT_JSON = {
  'a Map': new Map([['a', 1]]),
  'a Set': new Set([1]),
  NaN: NaN,
  Infinity: -Infinity,
  'undefined in an array': [1, undefined],
  'a BigInt': 1n,
  'a Buffer': Buffer.from('a'),
  'a typed array': new Uint8Array(2),
  'a date with no @Type': new Date(0),
  'an Error': new Error('a'),
  'a RegExp': /a/,
  'a function': () => {},
  'a symbol': Symbol('a'),
  'a promise': Promise.resolve(1),
  'private fields': new Money(),
  '2,000 levels': nested(2000),
};
const RESERVED = ['toString', 'valueOf', 'constructor', '__proto__'].map((key) => JSON.parse(`{"${key}":{"a":1}}`));

let host: HostApp;
let jobs: JobQueueGroup;
let orloj: OrlojTester;

beforeAll(async () => {
  host = await startHostApp({ imports: [OrlojTestingModule], providers: [Handlers] });
  [jobs, orloj] = [host.get(JobQueueGroup), host.get(OrlojTester)];
});

it.each([...Object.entries(NOT_JSON), ...RESERVED.map((value) => [JSON.stringify(value), value])])(
  'refuses at the push what the handler would not get back: %s',
  async (_name, value) => {
    await expect(jobs.push(Carry, { data: { list: [value] } })).rejects.toThrow('Invalid job carry');
    expect(await orloj.pushed(Carry)).toEqual([]);
  },
);

it('names the place of what it refuses', async () => {
  const data = { list: [1, new Set()] };
  await expect(jobs.push(Carry, { data })).rejects.toThrow('data.list.1 is of the type Set');
  await expect(jobs.push(Carry, { data: { toString: 'a' } })).rejects.toThrow('data.toString is a reserved name');
});

it('gives the handler all that it accepts', async () => {
  const data = {
    text: 'a\ud800\0\\\'"😀',
    deep: nested(90),
    none: null,
    list: [[], {}, 1e-7],
    bare: Object.create(null),
  };
  await jobs.push(Carry, { data: { ...data, absent: undefined }, at: new Date(5), link: new URL('https://a.example') });
  await orloj.drain();
  expect(received.pop()).toEqual({ data, at: new Date(5), link: new URL('https://a.example') });
});

it("refuses a checkpoint's state that JSON would change, and keeps any other", async () => {
  const states: unknown[] = [];
  onSave = async (run) => {
    if (run.attempt > 1) return void states.push(JSON.stringify(run.state));
    for (const value of Object.values(NOT_JSON))
      await run.checkpoint({ value }).catch((error) => states.push(error.name));
    await run.checkpoint(RESERVED);
    throw new Error('Again.');
  };
  await jobs.push(Save, {});
  await orloj.drain({ allowFailures: true });
  orloj.advanceClock('2m');
  await orloj.drain();
  expect(states).toEqual([...Object.keys(NOT_JSON).map(() => 'TypeError'), JSON.stringify(RESERVED)]);
});

it("fails no push for another caller's, whether Orloj or the server refuses that", async () => {
  await host.database.query("ALTER TABLE orloj_jobs ADD CONSTRAINT no_poison CHECK (params NOT LIKE '%poison%')");
  const time = new Date();
  const pushes = Promise.allSettled([
    jobs.push(Carry, { data: 1 }),
    jobs.push(Carry, { data: 2 }, { root: { signature: 'far', time: new Date(Date.now() * 1000) } }),
    jobs.push(Carry, [{ data: 3 }, { data: 'poison' }]),
    jobs.push(Carry, { data: 4 }, { root: { signature: 'half \ud800', time } }),
    jobs.push(Carry, { data: 5 }, { root: { signature: 'changed later', time } }),
  ]);
  time.setTime(NaN);

  const outcomes = (await pushes).map(({ status }) => status);

  expect(outcomes).toEqual(['fulfilled', 'rejected', 'rejected', 'rejected', 'fulfilled']);
  expect((await orloj.pushed(Carry)).map(({ data }) => data)).toEqual(expect.arrayContaining([1, 5]));
  expect(await orloj.drain()).toMatchObject({ done: 2 });
});
