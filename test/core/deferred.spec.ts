import { All, Controller, StreamableFile } from '@nestjs/common';
import fc from 'fast-check';
import { Readable } from 'node:stream';
import { defer } from 'rxjs';
import { DataSource } from 'typeorm';
import { DeferredUpdates, Job, JobQueueGroup, Operations, UnitOfWork } from '../../src/core/index.js';
import { Note } from '../fixtures/note.entity.js';
import { gate, startHostApp } from '../support/host-app.js';
import type { HostApp } from '../support/host-app.js';
import { waitFor } from '../support/index.js';

let handler: () => unknown;

@Controller()
class Page {
  @All() show() {
    return handler();
  }
}

@Job('later')
class Later {}

interface Update {
  name: string;
  adds?: Update[];
  fails?: boolean;
}

describe('deferred updates', () => {
  let host: HostApp;
  let deferred: DeferredUpdates;
  let order: string[];
  const operate = (work: () => unknown, source: 'command' | 'job' = 'job') =>
    host.get(Operations).run({ source, actor: 'test' }, work);
  const write = (text: string) => host.get(DataSource).manager.insert(Note, { text });
  const texts = async () => (await host.database.query('SELECT text FROM notes ORDER BY id')).map(({ text }) => text);
  const undo = () => Promise.reject(new Error('undo'));
  const add = ({ name, adds = [], fails }: Update): void =>
    deferred.add(() => (order.push(name), adds.forEach(add), fails && undo()));

  beforeAll(async () => {
    host = await startHostApp({ entities: [Note], controllers: [Page] });
    deferred = host.get(DeferredUpdates);
  });
  beforeEach(async () => {
    order = [];
    host.logs.length = 0;
    await host.database.query('DELETE FROM notes');
  });

  it('answers after the pre-send stage, and without waiting for the rest', async () => {
    const answered = gate();
    handler = () => {
      deferred.add(() => answered.opened.then(() => order.push('after')));
      deferred.add(async () => (await write('before'), add({ name: 'from before' })), { stage: 'pre-send' });
    };
    await host.http.post('/').expect(200);
    expect([await texts(), order]).toEqual([['before'], []]);
    answered.open();
    await waitFor(() => order.length === 2);
    expect(order).toEqual(['after', 'from before']);
  });

  it("waits for the end of a route's Observable, which may add updates and fail", async () => {
    const later = (work: () => unknown) => defer(() => write('first').then(work));
    handler = () => later(() => (deferred.add(() => write('pre-send'), { stage: 'pre-send' }), 'answer'));
    await host.http.post('/').expect(200, 'answer');
    handler = () => later(undo);
    await host.http.post('/').expect(500);
    expect(await texts()).toEqual(['first', 'pre-send', 'first']);
  });

  it('closes the file of a route whose operation fails after it has returned', async () => {
    const file = Readable.from(['a']);
    handler = () => (host.get(UnitOfWork).persist(new Note()), new StreamableFile(file));
    await host.http.post('/').expect(500);
    expect(file.destroyed).toBe(true);
  });

  it('runs when the client has gone', async () => {
    const [started, gone] = [gate(), gate()];
    handler = () => (started.open(), gone.opened.then(() => add({ name: 'ran' })));
    host.app.getHttpServer().once('request', (_request: unknown, response: any) => response.once('close', gone.open));
    const leaving = new AbortController();
    const request = fetch(host.url, { signal: leaving.signal });
    await started.opened;
    leaving.abort();
    await expect(request).rejects.toThrow();
    await waitFor(() => order.includes('ran'));
  });

  it('runs what an update adds before the next top-level one', async () => {
    const c = [
      { name: 'C1', adds: [{ name: 'C1a' }] },
      { name: 'C2', adds: [{ name: 'C2a' }] },
    ];
    await operate(() =>
      [{ name: 'A' }, { name: 'B', adds: [{ name: 'B1' }, { name: 'B2' }] }, { name: 'C', adds: c }].forEach(add),
    );
    expect(order.join(' ')).toBe('A B B1 B2 C C1 C2 C1a C2a');
  });

  it('runs any forest tree by tree and level by level, without what a failed update added', async () => {
    const { update } = fc.letrec<{ update: Update }>((tie) => ({
      update: fc.record({
        name: fc.uuid(),
        fails: fc.nat(5).map((value) => value === 5),
        adds: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.array(tie('update'), { maxLength: 3 })),
      }),
    }));
    const byLevel = (level: Update[]): string[] =>
      level.length === 0
        ? []
        : [...level.map(({ name }) => name), ...byLevel(level.flatMap((it) => (it.fails ? [] : it.adds!)))];
    const property = fc.asyncProperty(fc.array(update), async (forest) => {
      order = [];
      await operate(() => forest.forEach(add));
      expect(order).toEqual(forest.flatMap((tree) => byLevel([tree])));
    });
    await fc.assert(property, { seed: 1410, numRuns: 100 });
  });

  it('merges updates of a class at the back of the queue, without those that were rolled back', async () => {
    class Count {
      constructor(private views: number) {}
      merge(later: Count) {
        this.views += later.views;
      }
      run() {
        order.push(`${this.views} views`);
      }
    }
    await operate(async () => {
      deferred.add(new Count(1));
      add({ name: 'A' });
      deferred.add(new Count(2));
      add({ name: 'B' });
      await host
        .get(UnitOfWork)
        .transaction(() => (deferred.add(new Count(40)), undo()))
        .catch(() => {});
    });
    expect(order).toEqual(['A', '3 views', 'B']);
  });

  it('rolls back and logs a failure, keeps it from the client, and runs the rest', async () => {
    const fail = () => Promise.reject(new Error('No luck.'));
    handler = () => {
      deferred.add(() => write('undone').then(fail), { stage: 'pre-send' });
      deferred.add(() => write('no transaction').then(fail), { transaction: false });
      deferred.add(() => write('last'));
    };
    await host.http.post('/').expect(200);
    await waitFor(async () => (await texts()).includes('last'));
    expect(await texts()).toEqual(['no transaction', 'last']);
    expect(host.logs.filter((line) => /^error .*update failed: No luck/.test(line))).toHaveLength(2);
  });

  it.each([UnitOfWork, DataSource])("follows the commits and savepoints of %p's transactions", async (opener) => {
    const transaction = (work: (manager: any) => Promise<unknown>) =>
      host
        .get<any>(opener)
        .transaction(work)
        .catch(() => {});
    handler = async () => {
      await transaction(async () => (add({ name: 'rolled back' }), undo()));
      await transaction(async (manager) => {
        await manager.transaction(async () => add({ name: 'kept savepoint' }));
        await manager.transaction(async () => (add({ name: 'dropped savepoint' }), undo())).catch(() => {});
        add({ name: 'committed' });
      });
      await undo();
    };
    await host.http.post('/').expect(500);
    await waitFor(() => order.includes('committed'));
    expect(order).toEqual(['kept savepoint', 'committed']);
  });

  it("drains a command's updates after each outermost commit and at finishBatch, each with its own entities", async () => {
    const uow = host.get(UnitOfWork);
    await write('a');
    await operate(async () => {
      const [mine] = await uow.find(Note);
      await uow.transaction(async () => {
        await uow.transaction(() =>
          deferred.add(async () => order.push((await uow.find(Note))[0] === mine ? 'shared' : 'own')),
        );
        order.push('nested commit');
      });
      order.push('commit');
      add({ name: 'batch' });
      await uow.finishBatch();
      order.push('end');
    }, 'command');
    expect(order).toEqual(['nested commit', 'own', 'commit', 'batch', 'end']);
  });

  it('warns of a write after a GET, and not of a read, a queued job or a POST', async () => {
    const warnings = async (method: 'get' | 'post', work: () => unknown) => {
      const done = gate();
      handler = () => (deferred.add(work), deferred.add(done.open));
      await host.http[method]('/');
      await done.opened;
      return host.logs.splice(0).filter((line) => line.startsWith('warn [DBPerformance]')).length;
    };
    expect(await warnings('get', () => write('a').then(() => write('b')))).toBe(1);
    expect(await warnings('get', () => host.get(UnitOfWork).find(Note))).toBe(0);
    expect(await warnings('get', () => host.get(JobQueueGroup).push(Later, {}))).toBe(0);
    expect(await warnings('post', () => write('a'))).toBe(0);
  });

  it('runs an update that has no operation to wait for', async () => {
    add({ name: 'alone', adds: [{ name: 'child' }] });
    await waitFor(() => order.length === 2);
  });

  it('finishes pending updates at shutdown, and logs the number of lazy jobs that it could not store', async () => {
    const closing = gate();
    handler = () => {
      deferred.add(() => closing.opened.then(() => write('at shutdown')));
      host.get(JobQueueGroup).lazyPush(Later, [{}, {}, {}]);
    };
    await host.database.query('DROP TABLE orloj_jobs');
    await host.http.post('/').expect(200);
    const closed = host.close();
    closing.open();
    await closed;
    expect(await texts()).toEqual(['at shutdown']);
    expect(host.logs).toContainEqual(expect.stringMatching(/^error .*3 lazy jobs \(later\) could not be stored/));
  });
});
