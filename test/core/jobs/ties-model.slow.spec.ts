import { jest } from '@jest/globals';
import { IsInt, IsOptional } from 'class-validator';
import fc from 'fast-check';
import { Clock, Job, JobQueueGroup } from '../../../src/core/index.js';
import type { Claim } from '../../../src/core/jobs/claim.js';
import { Claims } from '../../../src/core/jobs/claims.js';
import { JobEndingStore } from '../../../src/core/jobs/job-ending.store.js';
import { JobType } from '../../../src/core/jobs/job-type.js';
import type { JobEnding } from '../../../src/core/jobs/job-ending.js';
import { parentJob } from '../../../src/core/jobs/job.js';
import { JobConnections } from '../../../src/core/jobs/job-connections.js';
import { Queues } from '../../../src/core/jobs/queues.js';
import { type HostApp, startHostApp } from '../../support/host-app.js';
import { commitAsDone } from './commit.js';
import { JOB_TABLES } from './site.js';
import { isLive, type ModelJob, type ModelState, TiesModel } from './ties-model.js';

class Params {
  @IsInt() serial!: number;
  @IsOptional() @IsInt() line?: number;
}
const inOrder = ({ line }: Params) => line;

@Job('plain')
class Plain extends Params {}
@Job('ordered', { inOrder })
class Ordered extends Params {}
@Job('fleeting', { inOrder, keep: false })
class Fleeting extends Params {}
@Job('finish')
class Finish {}

/** In minutes. Each action takes one, so no two are due at the same time, and only `wait` ends a delay. */
const DELAY = 1000;
const WAIT = 10_000;

const ALWAYS = {
  push: 2,
  claim: 9,
  complete: 4,
  fail: 2,
  abandon: 2,
  crash: 1,
  cancel: 1,
  retry: 3,
  discard: 1,
  wait: 1,
};
/** How often each action comes. A plan that did everything as often would seldom get far with anything. */
const WEIGHTS = {
  keys: { ...ALWAYS, push: 4, pushByKey: 3, replace: 6, cancelByKey: 1, pushGroup: 1 },
  groups: { ...ALWAYS, push: 1, pushByKey: 1, pushGroup: 3, addMember: 4, cancelGroup: 1, complete: 6 },
};
type Action = keyof typeof WEIGHTS.keys | keyof typeof WEIGHTS.groups;

function plansOf(theme: keyof typeof WEIGHTS) {
  const actions = Object.entries(WEIGHTS[theme]).flatMap(([name, weight]) =>
    Array<Action>(weight).fill(name as Action),
  );
  // Each choice within an action is the remainder of its number by another prime.
  return fc.array(fc.noBias(fc.tuple(fc.constantFrom(...actions), fc.nat(2309))), { minLength: 50, maxLength: 60 });
}

let host: HostApp;
// A worker's cursor may pass over a higher priority for a tenth of a second, so a second goes by before each claim.
let skipped = 0;
beforeAll(async () => {
  host = await startHostApp();
  const now = performance.now.bind(performance);
  jest.spyOn(performance, 'now').mockImplementation(() => now() + skipped);
});
afterAll(() => jest.restoreAllMocks());

it.each([
  ['keys', Plain, Ordered, 1],
  ['keys', Ordered, Fleeting, 2],
  ['groups', Plain, Ordered, 3],
  ['groups', Fleeting, Plain, 4],
] as const)(
  '%s of %p, with members of %p, follow a simple model through any changes, failures and crashes',
  async (theme, main, other, seed) => {
    const [jobs, claims, queues] = [host.get(JobQueueGroup), host.get(Claims), host.get(Queues)];
    const { forClaims } = host.get(JobConnections);
    const types = [main, other].map(JobType.of);

    const property = fc.asyncProperty(plansOf(theme), async (plan) => {
      for (const table of JOB_TABLES) await host.database.query(`DELETE FROM ${table}`);
      const model = new TiesModel();
      const held = new Map<ModelJob, Claim>();
      let serials = 0;

      const pick = <T>(items: T[], n: number, use: (item: T) => unknown) =>
        items.length && use(items[n % items.length]!);
      const keyOf = (n: number) => `key ${n % 2}`;

      function pass(minutes: number) {
        host.get(Clock).advance(minutes * 60_000);
        model.minute += minutes;
      }

      function draft(type: typeof Params, n: number) {
        const params = { serial: ++serials, line: type === Plain ? undefined : [0, 0, 1, 1, undefined][n % 5] };
        const [priority, delay] = [(n % 3) - 1, n % 7 < 2 ? DELAY : 0];
        const job = { ...params, type, priority, due: model.minute + delay, state: 'waiting' as const };
        return { params, options: { priority, delay: delay * 60_000 }, job };
      }

      async function push(n: number, key?: string, replace?: boolean) {
        const { params, options, job } = draft(main, n);
        const waiting = model.waitingWith(main, key);
        const id = await jobs.push(main, params, { ...options, key, replace });
        if (!waiting) return model.jobs.push({ ...job, id, key });
        expect(id).toBe(waiting.id);
        return replace && Object.assign(waiting, job);
      }

      async function pushGroup(n: number) {
        const { params, options, job } = draft(main, n);
        const group = await jobs.pushGroup(main, Array(n % 11 === 0 ? 0 : 1 + (n % 2)).fill(params), {
          ...options,
          onFinish: { job: Finish, params: {} },
        });
        model.groupIds.push(group.id);
        const { items } = await jobs.search({ groupId: group.id });
        for (const { id } of items.toReversed()) model.jobs.push({ ...job, id, groupId: group.id });
      }

      async function addMember({ id: parent, groupId }: ModelJob, n: number) {
        const type = n % 2 ? main : other;
        const { params, options, job } = draft(type, n);
        const [id] = await parentJob.run({ id: parent, groupId } as never, () =>
          jobs.group(groupId).push(type, params, options),
        );
        model.jobs.push({ ...job, id: id!, groupId });
      }

      /** Like a worker, it asks again for as long as a claim moves jobs out of the way. */
      async function claim(type: JobType, limit: number) {
        const taken: Claim[] = [];
        await claims.findReady(types);
        model.finishGroups();
        for (let hasHeld = true; hasHeld && taken.length < limit;) {
          [hasHeld, skipped] = [false, skipped + 1000];
          const terms = { throttle: true, takesSuspects: true, onShort: () => (hasHeld = true) };
          taken.push(...(await claims.claim(type, limit - taken.length, terms)));
        }
        const expected = model.startable(type.paramsClass).slice(0, limit);
        expect(taken.map(({ job }) => [job.id, JSON.parse(String(job.payload)).serial])).toEqual(
          expected.map(({ id, serial }) => [id, serial]),
        );
        for (const [index, job] of expected.entries())
          held.set(Object.assign(job, { state: 'running' }), taken[index]!);
      }

      async function end(job: ModelJob, ending: JobEnding, state: ModelState) {
        expect(await claims.finish([held.get(job) as never], [ending])).toBe(true);
        model.leave(job, state);
      }

      /** A job that has written commits its own ending. The others' endings are held back, and written together. */
      async function complete(job: ModelJob, hasWritten: boolean) {
        if (job.isCancelled) return end(job, { kind: 'revoked' }, 'waiting');
        const claimed = held.get(job)!;
        if (hasWritten) await commitAsDone(host, claimed);
        await claimed.source.finish([claimed], [{ kind: 'done' }]);
        await claims.flush();
        job.state = 'done';
      }

      async function crash() {
        await host.database.query('UPDATE orloj_jobs SET owner = 999999 WHERE owner > 0');
        const names = types.map(({ name }) => name);
        await forClaims.transaction((sql) => host.get(JobEndingStore).freeOrphans(names, sql));
        for (const job of model.inState('running')) model.leave(job, 'waiting');
      }

      async function change(action: 'retry' | 'discard', job: ModelJob) {
        expect(await queues.change(action, { id: job.id })).toBe(1);
        model[action](job);
      }

      const failure = { error: 'No.', failures: 1 };
      const running = () => model.inState('running');
      const perform: Record<Action, (n: number) => unknown> = {
        push,
        pushByKey: (n) => push(n, keyOf(n)),
        replace: (n) => push(n, keyOf(n), true),
        pushGroup,
        addMember: (n) =>
          pick(
            running().filter(({ groupId }) => groupId),
            n,
            (member) => addMember(member, n),
          ),
        claim: async (n) => {
          for (const type of types) await claim(type, 1 + (n % 3));
        },
        complete: (n) => pick(running(), n, (job) => complete(job, n % 11 < 6)),
        fail: (n) =>
          pick(running(), n, (job) => {
            job.due = model.minute + DELAY;
            return end(job, { kind: 'failed', ...failure, delay: DELAY * 60_000 }, 'waiting');
          }),
        abandon: (n) =>
          pick(running(), n, (job) => end(job, { kind: 'abandoned', ...failure } as JobEnding, 'abandoned')),
        crash,
        cancel: (n) =>
          pick(model.jobs, n, async ({ id }) =>
            expect(await jobs.cancel(id)).toBe(model.cancel((it) => it.id === id) > 0),
          ),
        cancelByKey: async (n) =>
          expect(await jobs.cancel({ job: main, key: keyOf(n) })).toBe(model.cancel(({ key }) => key === keyOf(n)) > 0),
        cancelGroup: (n) =>
          pick(model.groupIds, n, async (id) =>
            expect(await jobs.group(id).cancel()).toBe(model.cancel((it) => it.groupId === id && !it.isCancelled)),
          ),
        retry: (n) => pick(model.inState('abandoned', 'cancelled'), n, (job) => change('retry', job)),
        discard: (n) => pick(model.inState('waiting', 'abandoned', 'cancelled'), n, (job) => change('discard', job)),
        wait: () => pass(WAIT),
      };

      async function expectCounts() {
        for (const id of model.groupIds) expect(await jobs.group(id).progress()).toMatchObject(model.countsOf(id));
        const told = await host.database.query("SELECT finished_group FROM orloj_jobs WHERE type = 'finish'");
        const finishes = told.map((row) => JSON.parse(row.finished_group)).sort((a, b) => a.id - b.id);
        expect(finishes).toEqual(model.groupIds.flatMap((id) => model.finishes.get(id) ?? []));
      }

      for (const [action, n] of plan) {
        pass(1);
        await perform[action](n);
        if (action === 'claim') await expectCounts();
      }
      await expectCounts();

      // Whatever has happened, no job is stranded: once a person has retried the abandoned ones, all come to their end.
      for (const job of model.inState('abandoned')) {
        pass(1);
        await change('retry', job);
      }
      pass(WAIT);
      do {
        for (const job of running()) await complete(job, true);
        for (const type of types) await claim(type, 100);
      } while (running().length > 0);
      await expectCounts();
      expect([model.jobs.filter(isLive), model.finishes.size]).toEqual([[], model.groupIds.length]);
    });
    await fc.assert(property, { seed, numRuns: 5 });
  },
);
