import fc from 'fast-check';
import { setImmediate } from 'node:timers/promises';
import type { EntityManager } from 'typeorm';
import { Note } from '../../fixtures/note.entity.js';
import { FollowUp, startSite } from './site.js';
import type { Site } from './site.js';

type Step =
  | { do: 'insert' | 'save' | 'injected' | 'push' | 'read' | 'yield' | 'throw' }
  | { do: 'in order' | 'at once' | 'catch' | 'stray' | 'callback' | 'own callback' | 'unit' | 'runner'; steps: Step[] };

const { step: anyStep } = fc.letrec<{ step: Step }>((tie) => ({
  step: fc.oneof(
    { maxDepth: 4, depthSize: 'medium' },
    fc.record({ do: fc.constantFrom('insert', 'insert', 'save', 'injected', 'push', 'read', 'yield', 'throw') }),
    {
      weight: 2,
      arbitrary: fc.record({
        do: fc.constantFrom('in order', 'at once', 'catch', 'stray', 'callback', 'own callback', 'unit', 'runner'),
        steps: fc.array(tie('step'), { minLength: 1, maxLength: 3 }),
      }),
    },
  ),
}));

/** A transaction as the code sees it. */
interface Scope {
  readonly outer?: Scope;
  readonly manager?: EntityManager;
  hasFailed?: boolean;
  hasEnded?: boolean;
}

const isKept = (scope: Scope | undefined): boolean => !scope || (!scope.hasFailed && isKept(scope.outer));

/** Runs a tree of steps, and notes each write that resolved with the transaction that it was made in. */
class Program {
  readonly resolved: { text: string; scope: Scope }[] = [];
  readonly unexpected: string[] = [];
  private readonly started: Promise<unknown>[] = [];
  private writes = 0;

  constructor(private readonly site: Site) {}

  run(step: Step, scope: Scope): Promise<unknown> {
    const running = this.perform(step, scope);
    this.started.push(
      running.catch(({ message }) => {
        if (!/^planned|was rolled back|already released/.test(message)) this.unexpected.push(message);
      }),
    );
    return running;
  }

  async end() {
    while (this.started.length > 0) await Promise.all(this.started.splice(0));
  }

  private async isJoined(manager: EntityManager) {
    const ids = [manager, this.site.dataSource].map((way) => way.query('SELECT CONNECTION_ID() AS id'));
    const [[own], [around]] = await Promise.all(ids);
    return own.id === around.id;
  }

  private async perform(step: Step, scope: Scope): Promise<unknown> {
    const { dataSource, uow } = this.site;
    const manager = (!scope.hasEnded && scope.manager) || dataSource.manager;
    const text = String(this.writes++);
    const note = (where = scope) => this.resolved.push({ text, scope: where });
    const inOrder = async (inner: Scope) => {
      for (const next of 'steps' in step ? step.steps : []) await this.run(next, inner);
    };
    const nested = async (open: (work: (manager: EntityManager) => Promise<void>) => Promise<unknown>) => {
      const inner: Scope = { outer: scope };
      await open(async (own) => {
        if (await this.isJoined(own))
          return inOrder(Object.assign(inner, { manager: own })).finally(() => (inner.hasEnded = true));
        // After the commit it is TypeORM's plain transaction, which only its own manager joins.
        await own.insert(Note, { text });
        note(inner);
      }).catch((error: unknown) => Promise.reject(((inner.hasFailed = true), error)));
    };
    switch (step.do) {
      case 'insert':
        return manager.insert(Note, { text }).then(() => note());
      case 'save':
        return dataSource.manager.save(Note, { text }).then(() => note());
      case 'injected':
        return this.site.write(text).then(() => note());
      case 'push':
        return this.site.jobs.push(FollowUp, { text }, { manager: dataSource.manager }).then(() => note());
      case 'read':
        return dataSource.query('SELECT 1');
      case 'yield':
        return setImmediate();
      case 'throw':
        throw new Error('planned');
      case 'in order':
        return inOrder(scope);
      case 'at once':
        return Promise.all(step.steps.map((next) => this.run(next, scope)));
      case 'catch':
        return inOrder(scope).catch(() => {});
      case 'stray':
        return void this.run({ do: 'in order', steps: step.steps }, { outer: scope });
      case 'callback':
        return nested((work) => dataSource.transaction(work));
      case 'own callback':
        return nested((work) => manager.transaction(work));
      case 'unit':
        return nested((work) => uow.transaction(work));
      case 'runner': {
        const runner = dataSource.createQueryRunner();
        try {
          await runner.startTransaction();
          await runner.manager.insert(Note, { text });
          const isUndone = step.steps.length === 1;
          await (isUndone ? runner.rollbackTransaction() : runner.commitTransaction());
          return note({ outer: scope, hasFailed: isUndone });
        } finally {
          await runner.release();
        }
      }
    }
  }
}

it('stores once each write that resolved in work that committed, and nothing else', async () => {
  const site = await startSite({ poolSize: 40 });
  const stored = { kept: 0, dropped: 0 };
  await fc.assert(
    fc.asyncProperty(fc.array(anyStep, { minLength: 1, maxLength: 4 }), fc.boolean(), async (steps, isJob) => {
      await site.reset();
      const program = new Program(site);
      const root: Scope = {};
      const work = () => program.run({ do: 'in order', steps }, root);
      if (isJob) root.hasFailed = (await site.asJobs(({ attempt }) => attempt === 1 && work())).done === 0;
      else await site.uow.transaction(work).catch(() => (root.hasFailed = true));
      await program.end();

      const expected = program.resolved.filter(({ scope }) => isKept(scope)).map(({ text }) => text);
      expect(program.unexpected).toEqual([]);
      expect([...(await site.notes()), ...(await site.pushed())].map(Number).sort((a, b) => a - b)).toEqual(
        expected.map(Number).sort((a, b) => a - b),
      );
      stored.kept += expected.length;
      stored.dropped += program.resolved.length - expected.length;
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 150) },
  );
  expect(Math.min(stored.kept, stored.dropped)).toBeGreaterThan(50);
});
