import { finished } from 'node:stream/promises';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { EntitySubscriberInterface, QueryRunner } from 'typeorm';
import { JobRunner, Notifications } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { gate } from '../../support/host-app.js';
import { onCleanup, waitFor } from '../../support/index.js';
import { FollowUp, startSite, undo } from './site.js';
import type { Site } from './site.js';

@Entity('seats')
class Seat {
  @PrimaryColumn('int') id!: number;
  @Column('varchar', { length: 20, unique: true }) guest!: string;
}

let site: Site;

const query = (sql: string, values?: unknown[]) => site.dataSource.query(sql, values);
const messageOf = (work: Promise<unknown>) =>
  work.then(
    () => 'resolved',
    (error: Error) => error.message,
  );

function subscribe(subscriber: EntitySubscriberInterface) {
  site.dataSource.subscribers.push(subscriber);
  onCleanup(() => site.dataSource.subscribers.pop());
}

async function byHand(work: (runner: QueryRunner) => Promise<unknown>) {
  const runner = site.dataSource.createQueryRunner();
  await runner.startTransaction();
  try {
    await work(runner);
    await runner.commitTransaction();
  } catch (error) {
    await runner.rollbackTransaction();
    throw error;
  } finally {
    await runner.release();
  }
}

beforeAll(async () => (site = await startSite({ entities: [Seat] })));
beforeEach(() => site.reset().then(() => site.database.query('DELETE FROM seats')));

describe('a statement that would commit by itself', () => {
  it.each<[string, () => Promise<unknown>]>([
    ['clear()', () => site.dataSource.getRepository(Seat).clear()],
    ['synchronize()', () => site.dataSource.synchronize(true)],
    ['DDL behind comments', () => query('/* a */ -- b\n # c\n create table other (id int)')],
    ['a versioned comment', () => query('/*!40000 ALTER TABLE seats DISABLE KEYS */')],
    ['LOCK TABLES', () => query('LOCK TABLES seats WRITE')],
    ['a prepared TRUNCATE', () => query('PREPARE wipe FROM ?', ['TRUNCATE seats'])],
    ['SET autocommit', () => query('SET @@session.autocommit = 1')],
    ['COMMIT', () => query('commit;')],
    ['a named lock', () => query("SELECT GET_LOCK('mine', 0)")],
    ["the driver's connection", async () => (await site.dataSource.createQueryRunner().connect()).beginTransaction()],
  ])('is refused, and the transaction goes on: %s', async (_name, statement) => {
    const refusals: string[] = [];
    const summary = await site.asJobs(async ({ attempt }) => {
      await site.write('before');
      refusals.push(await messageOf(statement()));
      await site.write('after');
      return attempt > 1;
    });
    expect(refusals).toEqual(Array(2).fill(expect.stringMatching(/refused inside Orloj's transaction.* (Use|Run) /)));
    expect([summary.done, await site.notes()]).toEqual([1, ['before', 'after']]);
  });

  it.each([
    ['commits', 'COMMIT;'],
    ['commits and starts another', 'START TRANSACTION;'],
    ['commits and fails', "TRUNCATE seats; SIGNAL SQLSTATE '45000';"],
  ])('abandons the job when a procedure %s, even if the error is caught', async (_what, body) => {
    await site.database.query('DROP PROCEDURE IF EXISTS sly');
    await site.database.query(`CREATE PROCEDURE sly() BEGIN ${body} END`);
    const summary = await site.asJobs(async () => {
      await site.write('before');
      await query('CALL sly()').catch(() => {});
      await site.write('after').catch(() => {});
    });
    expect(summary).toMatchObject({ abandoned: 1, failed: 0, error: expect.stringMatching(/may be stored/) });
    expect(await site.notes()).toEqual(['before']);
  });

  it('abandons a failed job whose write to a MyISAM table stays', async () => {
    await site.database.query('CREATE TABLE legacy (id INT) ENGINE = MyISAM');
    const summary = await site.asJobs(() =>
      site.dataSource.transaction(() => query('INSERT INTO legacy VALUES (1)').then(undo)),
    );
    expect(summary).toMatchObject({ abandoned: 1, failed: 0, error: expect.stringMatching(/MyISAM/) });
  });
});

describe('uow.outsideTransaction', () => {
  it('commits statements, transactions, entities and pushes by themselves', async () => {
    await site.database.query("INSERT INTO seats VALUES (1, 'a')");
    const work = () =>
      site.uow.outsideTransaction(async () => {
        await site.dataSource.getRepository(Seat).clear();
        await site.uow.transaction(() => site.write('transaction'));
        site.uow.persist(Object.assign(new Note(), { text: 'entity' }));
        await site.push('pushed');
      });
    await expect(site.uow.transaction(() => site.write('undone').then(work).then(undo))).rejects.toThrow('undo');
    expect([await site.notes(), await site.pushed()]).toEqual([['transaction', 'entity'], ['pushed']]);
    expect(await query('SELECT * FROM seats')).toEqual([]);
  });

  it('lets what it starts go on after the job has failed', async () => {
    const failed = gate();
    let later!: Promise<unknown>;
    await site.asJobs(async () => {
      await site.uow.outsideTransaction(() => {
        later ??= failed.opened.then(() => site.uow.transaction(() => site.write('later')));
      });
      await undo();
    });
    failed.open();
    await later;
    expect(await site.notes()).toEqual(['later']);
  });
});

describe('a nested transaction', () => {
  const book = (guest: string, id: number) => async (manager: any) => {
    if ((await manager.count(Seat)) === 0) await manager.insert(Seat, { id, guest });
  };

  it('gets a stricter isolation level while nothing has run', async () => {
    const counted = [gate(), gate(), gate()];
    const jobs = counted.map((mine, id) => () => {
      return site.dataSource.transaction('SERIALIZABLE', async (manager) => {
        const taken = await manager.count(Seat);
        mine.open();
        await Promise.all(counted.map(({ opened }) => opened));
        if (taken === 0) await manager.insert(Seat, { id, guest: `guest ${id}` });
      });
    });
    let { done } = await site.asJobs(...jobs);
    await waitFor(async () => (done += (await site.get(JobRunner).run()).done) === 3);
    expect(await query('SELECT * FROM seats')).toHaveLength(1);
  });

  it('is refused a stricter level later, and keeps a weaker one', async () => {
    await site.uow.transaction(async () => {
      await site.write('first');
      await expect(site.dataSource.transaction('SERIALIZABLE', book('a', 1))).rejects.toThrow(
        /SERIALIZABLE is refused.*has begun as REPEATABLE READ.*outsideTransaction/,
      );
      await site.dataSource.transaction('READ COMMITTED', book('b', 2));
    });
    expect(await query('SELECT guest FROM seats')).toEqual([{ guest: 'b' }]);
  });

  it('sees what others have committed since its job only read', async () => {
    await site.asJobs(async () => {
      await site.dataSource.getRepository(Seat).find();
      await site.database.query("INSERT INTO seats VALUES (1, 'theirs')");
      await site.dataSource.transaction(book('mine', 2));
    });
    expect(await query('SELECT guest FROM seats')).toEqual([{ guest: 'theirs' }]);
  });

  it.each<[string, (manager: any) => Promise<unknown>]>([
    ['count', async (manager) => (await manager.count(Seat)) > 0],
    ['exists', (manager) => manager.exists(Seat)],
    [
      'a derived table',
      async (manager) => (await manager.query('SELECT * FROM (SELECT id FROM seats) s; -- all')).length,
    ],
  ])(
    'sees by %s what the last holder of its lock has committed, after its job has written too',
    async (_how, isTaken) => {
      await site.asJobs(async () => {
        await site.write('show');
        await site.dataSource.getRepository(Seat).find();
        await site.database.query("INSERT INTO seats VALUES (1, 'theirs')");
        await site.dataSource.transaction(async (manager) => {
          await manager.find(Note, { lock: { mode: 'pessimistic_write' } });
          if (!(await isTaken(manager))) await manager.insert(Seat, { id: 2, guest: 'mine' });
        });
      });
      expect([await site.notes(), await query('SELECT guest FROM seats')]).toEqual([['show'], [{ guest: 'theirs' }]]);
    },
  );

  it('takes no entity of a sibling down with it', async () => {
    await site.write('old');
    const beside = async (sibling: () => unknown) => {
      const [opened, done] = [gate(), gate()];
      const failing = site.dataSource.transaction(() => (opened.open(), done.opened.then(undo))).catch(() => {});
      await opened.opened;
      const result = sibling();
      done.open();
      await failing;
      return result;
    };
    await site.asJobs(async () => {
      await beside(() => site.uow.persist(Object.assign(new Note(), { text: 'sibling' })));
      const [old] = await site.uow.find(Note);
      await expect(beside(() => ((old!.text = 'new'), messageOf(site.uow.flush())))).resolves.toMatch(
        /beside this flush/,
      );
    });
    expect(await site.notes()).toEqual(['old', 'sibling']);
  });

  it('leaves the job whole after a lock that would not wait', async () => {
    await site.database.query("INSERT INTO seats VALUES (1, 'a')");
    await site.dataSource.transaction(async (other) => {
      await other.query('SELECT * FROM seats FOR UPDATE');
      await site.uow.transaction(async () => {
        await expect(query('SELECT * FROM seats FOR UPDATE NOWAIT')).rejects.toThrow();
        await site.write('went on');
      });
    });
    expect(await site.notes()).toEqual(['went on']);
  });

  it.each([[[]], [['before']]])('undoes all of a save that fails half way, and keeps %j', async (before) => {
    const twins = [1, 2].map((id) => ({ id, guest: 'twin' }));
    await site.asJobs(async () => {
      for (const text of before) await site.write(text);
      await expect(site.dataSource.getRepository(Seat).save(twins, { chunk: 1 })).rejects.toThrow(/Duplicate/);
      await site.write('after');
    });
    expect([await site.notes(), await query('SELECT * FROM seats')]).toEqual([[...before, 'after'], []]);
  });

  it.each<[string, (work: (manager: any) => Promise<unknown>) => Promise<unknown>]>([
    ['a callback', (work) => site.dataSource.transaction(work)],
    ['a runner', (work) => byHand(({ manager }) => work(manager))],
  ])('takes nothing beside it down when %s rolls back', async (_how, nest) => {
    await site.asJobs(async () => {
      const written = gate();
      const failing = nest(async (manager) => {
        await manager.insert(Note, { text: 'undone' });
        await site.push('undone');
        written.open();
        await manager.query('DO 1').then(undo);
      });
      await Promise.allSettled([failing, written.opened.then(() => Promise.all([site.write('a'), site.push('b')]))]);
    });
    expect([await site.notes(), await site.pushed()]).toEqual([['a'], ['b']]);
  });

  it('fails the job when its runner is released with it still open', async () => {
    const summary = await site.asJobs(async () => {
      const runner = site.dataSource.createQueryRunner();
      await runner.startTransaction();
      await runner.manager.insert(Note, { text: 'left open' });
      await runner.release();
    });
    expect(summary).toMatchObject({ abandoned: 1, error: expect.stringMatching(/released with an open transaction/) });
  });

  it('refuses a runner that has settings on its own connection', async () => {
    const runner = site.dataSource.createQueryRunner();
    onCleanup(() => runner.release());
    await runner.query('SET @tenant = 7');
    await expect(site.uow.transaction(() => runner.query('DO @tenant'))).rejects.toThrow(/Make a new runner/);
  });

  it("leaves a runner for the replicas apart, and the job's locking reads in", async () => {
    await site.asJobs(async () => {
      await site.write('mine');
      const apart = site.dataSource.createQueryRunner('slave');
      expect(await apart.manager.count(Note).finally(() => apart.release())).toBe(0);
      expect(await site.dataSource.manager.find(Note, { lock: { mode: 'pessimistic_write' } })).toHaveLength(1);
    });
    expect(await site.notes()).toEqual(['mine']);
  });
});

describe('the session that all share', () => {
  it.each([
    ["INSERT INTO notes (text) VALUES ('a')", 'SELECT LAST_INSERT_ID()'],
    ['SET @mine = 1', 'SELECT @mine'],
  ])('is refused to a runner once other code has changed it: %s', async (change, read) => {
    await site.uow.transaction(async () => {
      const runner = site.dataSource.createQueryRunner();
      await runner.query(change);
      await runner.query(read);
      await query(change);
      await expect(runner.query(read)).rejects.toThrow(/changed by other code/);
    });
  });

  it('does not reach the pool with a setting that a rollback kept from being put back', async () => {
    await site.uow.transaction(() => query('SET FOREIGN_KEY_CHECKS = 0').then(undo)).catch(() => {});
    const settings = await Promise.all(Array.from({ length: 10 }, () => query('SELECT @@foreign_key_checks AS on_')));
    expect(settings.flat().map(({ on_ }) => Number(on_))).toEqual(Array(10).fill(1));
  });
});

describe('waits that cannot end', () => {
  it('do not come of a write in the middle of a long stream, or of a stream that is left', async () => {
    await site.database.query('INSERT INTO seats VALUES ?', [Array.from({ length: 5000 }, (_, id) => [id, id])]);
    const stream = () => site.dataSource.getRepository(Seat).createQueryBuilder().stream();
    let rows = 0;
    await site.asJobs(async () => {
      for await (const _row of await stream()) if (++rows % 2000 === 1) await site.write(`row ${rows}`);
      await stream();
    });
    expect([rows, await site.notes()]).toEqual([5000, ['row 1', 'row 2001', 'row 4001']]);
  });
});

it("keeps a stream's listener in the transaction", async () => {
  const onEachRow = async () => {
    const writes: Promise<unknown>[] = [];
    const rows = await site.dataSource.createQueryBuilder().select('SLEEP(0.01)').fromDummy().stream();
    await finished(rows.on('data', () => writes.push(site.write('undone'))));
    expect(await Promise.all(writes)).toHaveLength(1);
  };
  await expect(site.uow.transaction(() => onEachRow().then(undo))).rejects.toThrow('undo');
  expect(await site.notes()).toEqual([]);
});

describe('work that the handler does not await', () => {
  const WORK: [string, () => Promise<unknown>][] = [
    ['a statement', () => site.write('stray')],
    ['a save', () => site.dataSource.manager.save(Note, { text: 'stray' })],
    ['a transaction', () => site.dataSource.transaction(() => site.write('stray'))],
    ['a runner', () => byHand(({ manager }) => manager.insert(Note, { text: 'stray' }))],
    [
      'the unit of work',
      () => site.uow.transaction(() => site.uow.persist(Object.assign(new Note(), { text: 'stray' }))),
    ],
  ];

  it.each(WORK)('is stored once, whenever it comes: %s', async (_name, work) => {
    const ended = gate();
    const strays: Promise<unknown>[] = [];
    const afterReads = async (reads: number) => {
      while (reads-- > 0) await query('SELECT 1');
    };
    const summary = await site.asJobs(async () => {
      await site.write('own');
      strays.push(...[0, 1, 2, 3].map((reads) => afterReads(reads).then(work)), ended.opened.then(work));
    });
    ended.open();
    await Promise.all(strays);
    expect([summary.done, await site.notes()]).toEqual([1, ['own', ...Array(5).fill('stray')]]);
    expect(site.logs.filter((line) => line.includes('operation ended'))).toEqual([]);
  });

  it.each(WORK)('is refused after a rollback, in flight too: %s', async (_name, work) => {
    const ended = gate();
    const strays: Promise<string>[] = [];
    await site.asJobs(async () => {
      await site.write('own');
      strays.push(messageOf(work()), messageOf(ended.opened.then(work)));
      await undo();
    });
    ended.open();
    expect(await Promise.all(strays)).toEqual(Array(4).fill(expect.stringMatching(/rolled back \(undo\)/)));
    expect(await site.notes()).toEqual([]);
  });

  it('holds the commit up while its nested transaction is under way', async () => {
    const [started, finish] = [gate(), gate()];
    const running = site.asJobs(async () => {
      void site.dataSource.transaction(() => site.write('a').then(() => (started.open(), finish.opened)));
      await started.opened;
    });
    await started.opened;
    expect(await site.notes()).toEqual([]);
    finish.open();
    expect([(await running).done, await site.notes()]).toEqual([1, ['a']]);
  });
});

describe("Orloj's own writes", () => {
  const KINDS: [string, (work: () => Promise<unknown>) => Promise<unknown>][] = [
    ["Orloj's transaction", (work) => site.uow.transaction(work)],
    ["the host's callback", (work) => site.dataSource.transaction(work)],
    ["the host's runner", byHand],
    ['a runner in a transaction', (work) => site.uow.transaction(() => byHand(work).catch(() => {}))],
  ];

  it.each(KINDS)('join %s', async (_name, transaction) => {
    const old = await site.push('old');
    const replace = async () => {
      expect(await site.jobs.cancel(old)).toBe(true);
      expect(await site.jobs.cancel(await site.push('changed its mind'))).toBe(true);
      await site.push('new');
      await site.get(Notifications).send({ type: 'REPLACED', message: '' });
    };
    const state = async () => [await site.pushed(), await query('SELECT type FROM orloj_notifications')];

    await transaction(() => replace().then(undo)).catch(() => {});
    expect(await state()).toEqual([['old'], []]);
    await transaction(() => site.jobs.get(FollowUp).empty().then(undo)).catch(() => {});
    await transaction(replace);
    expect(await state()).toEqual([['new'], [{ type: 'REPLACED' }]]);
  });

  it('can be read back before the commit, and hold up no other push', async () => {
    await site.uow.transaction(async () => {
      expect(await site.jobs.cancel(1e9)).toBe(false);
      await site.uow.outsideTransaction(() => site.push('other'));
      expect(await site.jobs.find(await site.push('own'))).toMatchObject({ state: 'ready' });
    });
  });

  it('let a job cancel itself', async () => {
    const summary = await site.asJobs(({ id }) => site.write('undone').then(() => site.jobs.cancel(id!)));
    expect([summary.cancelled, await site.notes()]).toEqual([1, []]);
  });

  it("stay out of a runner's transaction that a sibling has started", async () => {
    const siblings = () => Promise.allSettled([byHand(() => query('DO 1').then(undo)), site.push('sibling')]);
    await siblings();
    expect(await site.pushed()).toEqual(['sibling']);
    expect((await site.operate(siblings))[1]).toMatchObject({ reason: { message: expect.stringMatching(/unclear/) } });
  });
});

describe("the host's subscribers", () => {
  it("hear of a save's commit only when it is real, on the runner that saved", async () => {
    const heard: string[] = [];
    const tell = (what: string) => async (event: any) => {
      const { text } = event.queryRunner.data;
      if (text) heard.push(`${text} ${what}: ${(await site.notes()).length}, ${await event.manager.count(Note)}`);
    };
    subscribe({ afterTransactionCommit: tell('committed'), afterTransactionRollback: tell('rolled back') });
    await site.asJobs(async ({ attempt }) => {
      await site.dataSource.manager.save(Note, { text: 'a' }, { data: { text: `attempt ${attempt}` } });
      return attempt > 1;
    });
    expect(heard).toEqual(['attempt 1 rolled back: 0, 0', 'attempt 2 committed: 1, 1']);
  });

  it("write for good after a commit, a checkpoint's too, and in a transaction of their own", async () => {
    let due = ['through the event', 'in a transaction'];
    subscribe({
      afterTransactionCommit: async ({ manager }) => {
        const [first, second] = due.splice(0);
        if (first)
          await manager.insert(Note, { text: first }).then(() => site.uow.transaction(() => site.write(second!)));
      },
    });
    await site.asJobs(async (run) => {
      if (run.state) return;
      await run.checkpoint(true);
      await undo();
    });
    due = ['again', 'after the job'];
    await site.asJobs(() => site.write('own'));
    expect(await site.notes()).toEqual(['through the event', 'in a transaction', 'own', 'again', 'after the job']);
  });

  it('are reported if they change a tracked entity after the commit of a job, which stays done', async () => {
    const note = Object.assign(new Note(), { text: 'a' });
    subscribe({ afterTransactionCommit: () => void Object.assign(note, { text: 'too late' }) });
    const summary = await site.asJobs(() => site.uow.persist(note));
    expect([summary.done, await site.notes()]).toEqual([1, ['a']]);
    expect(site.logs.join()).toMatch(/work \d+ failed after its commit.*unflushed changes: Note/);
  });

  it('may write through any repository, from any event', async () => {
    subscribe({
      afterInsert: async ({ entity }) => entity instanceof Seat && site.write('inserted'),
      afterQuery: async ({ query }) => query === 'DO 7' && site.write('queried').catch(() => {}),
    });
    await site.asJobs(async ({ attempt }) => {
      await site.dataSource.manager.save(Object.assign(new Seat(), { id: 1, guest: 'a' }));
      await byHand(({ manager }) => manager.save(Object.assign(new Seat(), { id: 2, guest: 'b' })));
      await query('DO 7');
      return attempt > 1;
    });
    expect(await site.notes()).toEqual(['inserted', 'inserted', 'queried']);
  });
});
