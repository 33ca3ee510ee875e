import { IsInt } from 'class-validator';
import fc from 'fast-check';
import { Database } from '../../src/core/database/database.js';
import { Clock, Job, JobQueueGroup } from '../../src/core/index.js';
import type { Claim } from '../../src/core/jobs/job.js';
import { JobType } from '../../src/core/jobs/job-type.js';
import { MysqlJobStore } from '../../src/core/jobs/mysql/mysql-job-store.js';
import { WorkerPresence } from '../../src/core/jobs/presence.js';
import { WorkerReaper } from '../../src/core/jobs/mysql/worker-reaper.js';
import { startHostApp } from '../support/host-app.js';

class Keyed {
  @IsInt() key!: number;
}
@Job('plain')
class Plain extends Keyed {}
@Job('unique', { dedupe: true })
class Unique extends Keyed {}

interface ModelJob {
  id: number;
  key: number;
  state: 'ready' | 'delayed' | 'running' | 'abandoned';
  claim?: Claim;
}

const steps = fc.array(
  fc.oneof(
    { weight: 4, arbitrary: fc.record({ do: fc.constant('push' as const), n: fc.nat(2) }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constant('claim' as const), n: fc.integer({ min: 1, max: 3 }) }) },
    {
      weight: 4,
      arbitrary: fc.record({ do: fc.constantFrom('complete', 'fail', 'abandon', 'crash', 'wait'), n: fc.nat(5) }),
    },
  ),
  { minLength: 10, maxLength: 30 },
);

it.each([Plain, Unique])(
  'the queue of %p follows a simple model through any pushes, claims, failures and crashes',
  async (job) => {
    const host = await startHostApp();
    const [jobs, store, type] = [host.get(JobQueueGroup), host.get(MysqlJobStore), JobType.of(job)];
    const commit = (claim: Claim) => host.get(Database).transaction((sql) => claim.completeIn(sql));
    await host.get(WorkerPresence).serve([type]);

    const property = fc.asyncProperty(steps, async (plan) => {
      await host.database.query('DELETE FROM orloj_jobs');
      let model: ModelJob[] = [];
      const lost: Claim[] = [];
      const inState = (state: string) => model.filter((it) => it.state === state);

      async function claim(limit: number) {
        await store.findReady([type]);
        const claims = await store.claim(type, limit, { throttle: true });
        const free = inState('ready').filter(
          ({ key }) => !type.dedupe || !inState('running').some((it) => it.key === key),
        );
        expect(claims).toHaveLength(Math.min(limit, new Set(free.map((it) => (type.dedupe ? it.key : it.id))).size));
        for (const claimed of claims) {
          const taken = Object.assign(
            free.find(({ id }) => id === claimed.job.id)!,
            { state: 'running', claim: claimed },
          );
          if (type.dedupe) model = model.filter(({ key, state }) => key !== taken.key || state !== 'ready');
        }
      }

      async function crash() {
        await host.database.query('UPDATE orloj_jobs SET owner = 999999 WHERE owner > 0');
        await host.get(WorkerReaper).freeOrphans([type.name]);
        for (const running of inState('running')) lost.push(Object.assign(running, { state: 'ready' }).claim!);
      }

      for (const step of plan) {
        const running = inState('running')[step.n % inState('running').length];
        if (step.do === 'push') model.push({ id: await jobs.push(job, { key: step.n }), key: step.n, state: 'ready' });
        else if (step.do === 'claim') await claim(step.n);
        else if (step.do === 'crash') await crash();
        else if (step.do === 'wait') {
          host.get(Clock).advance('1h');
          for (const delayed of inState('delayed')) delayed.state = 'ready';
        } else if (running && step.do === 'complete') {
          await commit(running.claim!);
          model = model.filter((it) => it !== running);
        } else if (running) {
          running.state = step.do === 'fail' ? 'delayed' : 'abandoned';
          await running.claim!.giveBack({ state: running.state, delay: 1_800_000 });
        }
        if (lost.length > 0) await expect(commit(lost[step.n % lost.length]!)).rejects.toThrow(/cannot commit/);
      }
      for (const state of ['ready', 'delayed', 'running', 'abandoned'] as const) {
        const ids = (await jobs.get(job).list(state)).map(({ id }) => id);
        expect(new Set(ids)).toEqual(new Set(inState(state).map(({ id }) => id)));
      }
    });
    await fc.assert(property, { seed: 1410, numRuns: 30 });
  },
);
