import { Column, DataSource, Entity, ManyToOne, PrimaryGeneratedColumn } from 'typeorm';
import type { EntityManager, QueryRunner, Relation } from 'typeorm';
import { RunStore } from '../../../src/core/cron/run.store.js';
import { CronAction, CronController, Operations, UnitOfWork } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { gate, startHostApp } from '../../support/host-app.js';
import type { HostApp } from '../../support/host-app.js';
import { onCleanup } from '../../support/index.js';

@Entity('replies')
class Reply {
  @PrimaryGeneratedColumn() id!: number;
  @ManyToOne(() => Note, { createForeignKeyConstraints: false }) note!: Relation<Note> | null;
  @Column('datetime') at!: Date;
}

@CronController('a')
class Forgetful {
  constructor(private readonly unitOfWork: UnitOfWork) {}

  @CronAction('forget', { schedule: 'manual' })
  async forget() {
    (await this.unitOfWork.findOne(Note, { where: { id: 1 } }))!.text = 'forgotten';
  }
}

describe('the unit of work', () => {
  let host: HostApp;
  let uow: UnitOfWork;
  let dataSource: DataSource;
  const operate = <T>(work: () => T, source: 'command' | 'request' = 'command') =>
    host.get(Operations).run({ source, actor: 'test' }, work);
  const note = async (id = 1) => (await uow.findOne(Note, { where: { id } }))!;
  const texts = async () => (await host.database.query('SELECT text FROM notes ORDER BY id')).map(({ text }) => text);
  const undo = () => Promise.reject(new Error('undo'));

  beforeAll(async () => {
    host = await startHostApp({ entities: [Note, Reply], controllers: [Forgetful], poolSize: 3 });
    [uow, dataSource] = [host.get(UnitOfWork), host.get(DataSource)];
  });
  beforeEach(async () => {
    await host.database.query('DELETE FROM notes');
    await host.database.query(`INSERT INTO notes (id, text, tags) VALUES (1, 'one', '["a"]'), (2, 'two', NULL)`);
  });

  it.each(['the data source', "the transaction's manager"])(
    'follows the rollback of a transaction nested through %s, and keeps what was changed before it',
    async (way) => {
      await uow.transaction(async (manager) => {
        (await note()).text = 'before';
        const nested = async () => {
          await uow.flush();
          uow.persist(Object.assign(new Note(), { text: 'undone' }));
          await undo();
        };
        await expect((way === 'the data source' ? dataSource.manager : manager).transaction(nested)).rejects.toThrow(
          'undo',
        );
      });
      expect(await texts()).toEqual(['before', 'two']);
    },
  );

  describe('tracking', () => {
    it('gives one instance for a row within an operation, and shares none between two', async () => {
      const load = () => operate(async () => [await note(), (await uow.find(Note))[0]]);
      const [first, second] = await Promise.all([load(), load()]);
      expect(first[0]).toBe(first[1]);
      expect(first[0]).not.toBe(second[0]);
    });

    it('writes only the columns that changed, a change in place included', async () => {
      await operate(async () => {
        (await note()).tags!.push('b');
        await host.database.query("UPDATE notes SET text = 'theirs' WHERE id = 1");
        uow.remove(await note(2));
        const added = uow.persist(Object.assign(new Note(), { text: 'three' }));
        await uow.flush();
        expect(await note(added.id)).toBe(added);
      });
      expect(await host.database.query('SELECT text, tags FROM notes')).toEqual([
        { text: 'theirs', tags: '["a","b"]' },
        { text: 'three', tags: null },
      ]);
    });

    it("takes a later read's values, and keeps what is not flushed yet", async () => {
      await operate(async () => {
        const mine = Object.assign(await note(), { text: 'mine' });
        await host.database.query("UPDATE notes SET text = 'theirs', state = 'paid'");
        expect(await note()).toMatchObject({ text: 'mine', state: 'paid' });
        await uow.flush();
        expect(mine.state).toBe('paid');
      });
    });

    it('tracks loaded relations, and writes a relation that was pointed elsewhere', async () => {
      await host.database.query("INSERT INTO replies (id, noteId, at) VALUES (1, 1, '2030-01-01')");
      await operate(() =>
        uow.transaction(async () => {
          const reply = (await uow.findOne(Reply, { where: { id: 1 }, relations: { note: true } }))!;
          expect(reply.note).toBe(await note());
          reply.note!.text = 'through the reply';
          reply.note = await note(2);
          reply.at.setUTCFullYear(2031);
        }),
      );
      expect(await host.database.query('SELECT noteId, YEAR(at) AS year FROM replies')).toEqual([
        { noteId: 2, year: 2031 },
      ]);
      expect(await texts()).toEqual(['through the reply', 'two']);
    });

    it('forgets its entities at a rollback and at finishBatch, which drops no change', async () => {
      await operate(async () => {
        const first = await note();
        await uow.transaction(() => ((first.text = 'undone'), undo())).catch(() => {});
        const second = await note();
        expect([second === first, second.text]).toEqual([false, 'one']);
        second.state = 'changed';
        await expect(uow.finishBatch()).rejects.toThrow(/unflushed changes: Note 1 \(state\)/);
        await uow.flush();
        await uow.finishBatch();
        expect(await note()).not.toBe(second);
      });
    });

    it("keeps the outer transaction's changes and entities through a nested rollback", async () => {
      await uow.transaction(async () => {
        const outer = Object.assign(await note(), { text: 'outer' });
        await uow
          .transaction(async () => (((await note(2)).text = 'inner'), await uow.flush(), undo()))
          .catch(() => {});
        outer.text += ', later';
      });
      expect(await texts()).toEqual(['outer, later', 'two']);
    });

    it('refuses a change to an entity that a rollback has made it forget', async () => {
      await operate(async () => {
        const [first, second] = await uow.find(Note);
        await uow.transaction(() => ((first!.text = 'undone'), undo())).catch(() => {});
        await expect(uow.transaction(() => (second!.text = 'lost'))).rejects.toThrow(
          /Note 2 \(text\) was changed after a rollback/,
        );
        await uow.transaction(async () => ((await note(2)).text = 'read again'));
      });
      expect(await texts()).toEqual(['one', 'read again']);
    });

    it("keeps apart the changes of an operation's transactions that start at once", async () => {
      const change = (id: number, then: () => unknown) =>
        uow.transaction(async () => {
          (await note(id)).text = 'changed';
          await then();
        });
      const failSlowly = () => dataSource.query('DO SLEEP(0.2)').then(undo);
      await operate(() =>
        Promise.allSettled([change(1, failSlowly), change(2, () => dataSource.query('DO SLEEP(0.1)'))]),
      );
      expect(await texts()).toEqual(['one', 'changed']);
    });

    it('refuses to track where nothing would ever be flushed', () => {
      expect(() => uow.persist(new Note())).toThrow(/in neither/);
    });
  });

  describe('a transaction', () => {
    const values = { text: 'new' };

    it('does not stick to a repository that was first asked for inside it', async () => {
      const repository = await uow.transaction(() => dataSource.getRepository('replies'));
      expect(await repository.createQueryBuilder().where('FALSE').getCount()).toBe(0);
    });

    it('lets nested transactions that start at once succeed or fail one by one', async () => {
      const nested = (text: string) =>
        dataSource.transaction((manager) => manager.insert(Note, { text }).then(() => text === 'b' && undo()));
      await uow.transaction(() => Promise.allSettled(['a', 'b', 'c'].map(nested)));
      expect(await texts()).toEqual(['one', 'two', 'a', 'c']);
    });

    it('refuses a commit by hand', async () => {
      await uow.transaction((manager) =>
        expect(manager.queryRunner!.commitTransaction()).rejects.toThrow(/Orloj opened this transaction/),
      );
    });

    it('lets nothing commit by itself after a deadlock, even if the error is swallowed', async () => {
      const locked = [gate(), gate()];
      const cross = (mine: number, theirs: number) =>
        uow.transaction(async (manager) => {
          await manager.update(Note, mine + 1, { state: 'locked' });
          locked[mine]!.open();
          await locked[theirs]!.opened;
          await Promise.allSettled([
            manager.update(Note, theirs + 1, { state: 'x' }),
            manager.insert(Note, { text: 'queued' }),
          ]);
          await manager.insert(Note, { text: 'after' }).catch(() => {});
        });
      const endings = await Promise.allSettled([cross(0, 1), cross(1, 0)]);
      expect(endings.flatMap((ending) => (ending.status === 'rejected' ? ending.reason.message : []))).toEqual([
        expect.stringMatching(/rolled back \(.*Deadlock/),
      ]);
      expect(await texts()).toEqual(['one', 'two', 'queued', 'after']);
    });

    it("tells the host's subscribers of its start and its commit, and they may query", async () => {
      const counts: number[] = [];
      const count = async ({ manager }: { manager: EntityManager }) => counts.push(await manager.count(Note));
      dataSource.subscribers.push({ afterTransactionStart: count, afterTransactionCommit: count });
      await uow.transaction((manager) => manager.insert(Note, values)).finally(() => dataSource.subscribers.pop());
      expect(counts).toEqual([2, 3]);
    });
  });

  describe("an operation's contract", () => {
    async function leaveOpen(): Promise<QueryRunner> {
      const runner = dataSource.createQueryRunner();
      await runner.startTransaction();
      await runner.manager.update(Note, 1, { text: 'left open' });
      return runner;
    }

    it('throws on unflushed changes, naming the entity and fields', async () => {
      const forget = async () => Object.assign(await note(), { text: 'x', state: 'y' });
      await expect(operate(forget)).rejects.toThrow('ended with unflushed changes: Note 1 (text, state).');
    });

    it('logs them in production, and records the run as failed', async () => {
      process.env.NODE_ENV = 'production';
      onCleanup(() => (process.env.NODE_ENV = 'test'));
      await host.cron('a/forget').expect(200);
      expect(host.logs).toContainEqual(expect.stringMatching(/^error .*Note 1 \(text\)/));
      expect(await host.get(RunStore).list({ limit: 1 })).toMatchObject([{ status: 'error' }]);
    });

    it.each<[string, () => Promise<unknown>]>([
      ["the host's", leaveOpen],
      ["the host's, though released,", async () => (await leaveOpen()).release()],
      [
        'its own',
        () => {
          const written = gate();
          void uow.transaction((manager) =>
            manager.update(Note, 1, { text: 'left open' }).then(() => (written.open(), new Promise(() => {}))),
          );
          return written.opened;
        },
      ],
    ])('rolls back %s open transaction before the connection goes back', async (_whose, work) => {
      await expect(operate(work)).rejects.toThrow(/an open transaction/);
      await host.database.query('SELECT 1 FROM notes FOR UPDATE NOWAIT');
      expect(await texts()).toEqual(['one', 'two']);
    });

    it("leaves the host's transaction alone in an ordinary request", async () => {
      const runner = await operate(leaveOpen, 'request');
      await runner.commitTransaction().then(() => runner.release());
      expect(await texts()).toEqual(['left open', 'two']);
    });
  });
});
