import { jest } from '@jest/globals';
import { randomBytes } from 'node:crypto';
import {
  AfterUpdate,
  BeforeUpdate,
  Column,
  CreateDateColumn,
  DataSource,
  DeleteDateColumn,
  Entity,
  JoinTable,
  ManyToMany,
  ManyToOne,
  OneToMany,
  PrimaryGeneratedColumn,
  RelationId,
  Tree,
  TreeChildren,
  TreeParent,
  UpdateDateColumn,
  VersionColumn,
} from 'typeorm';
import type { EntitySubscriberInterface, FindOneOptions, Relation, UpdateEvent } from 'typeorm';
import { Operations, UnitOfWork } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { startHostApp } from '../../support/host-app.js';
import type { HostApp } from '../../support/host-app.js';

const loose = { createForeignKeyConstraints: false };
const LONG_AGO = new Date('2020-01-01T00:00:00Z');
let heard: unknown[] = [];

class Money {
  #cents: number;
  constructor(cents: number) {
    this.#cents = cents;
  }
  add(cents: number) {
    this.#cents += cents;
  }
  toJSON() {
    return this.#cents;
  }
}

const money = { to: (value?: Money) => value?.toJSON(), from: (cents: number) => new Money(cents) };
const salted = {
  to: (value: unknown) => value && randomBytes(4).toString('hex') + JSON.stringify(value),
  from: (text: string | null) => text && JSON.parse(text.slice(8)),
};

class Size {
  @Column('int') width = 1;
  @Column('int') height = 1;
}

@Entity('crates')
class Crate {
  @PrimaryGeneratedColumn() id!: number;
  @Column('varchar', { default: 'box' }) name!: string;
  @Column('varchar', { default: 'box' }) slug!: string;
  @Column('varchar', { nullable: true }) remark!: string | null;
  @Column('varchar', { default: 'fixed', update: false }) code!: string;
  @Column('int', { default: 1 }) count!: number;
  @Column('int', { nullable: true, insert: false, update: false })
  double!: number;
  @Column('decimal', { precision: 8, scale: 2, default: 1 }) price!: string;
  @Column('bigint', { default: 1 }) serial!: string;
  @Column('date', { default: '2020-01-01' }) day!: string | Date;
  @Column('datetime', { nullable: true }) at!: Date;
  @Column('simple-array', { nullable: true }) labels!: string[];
  @Column('simple-json', { nullable: true }) extra!: { list: number[] };
  @Column('varbinary', { length: 4, nullable: true }) bytes!: Buffer;
  @Column('int', { nullable: true, transformer: money }) worth!: Money;
  @Column(() => Size) size!: Size;
  @CreateDateColumn() createdAt!: Date;
  @UpdateDateColumn() updatedAt!: Date;
  @DeleteDateColumn() deletedAt!: Date | null;
  @VersionColumn() version!: number;
  @ManyToOne(() => Note, loose) note!: Relation<Note> | null;
  @RelationId((crate: Crate) => crate.note) noteKey!: number;
  @ManyToOne(() => Note, { ...loose, lazy: true }) later!: Promise<Note | null>;
  @ManyToMany(() => Note, { ...loose, lazy: true }) @JoinTable({ name: 'crate_tags' }) tags!: Promise<Note[]>;
  @OneToMany(() => Safe, (safe) => safe.crate, { cascade: true }) safes!: Safe[];

  @BeforeUpdate() setSlug() {
    heard.push('@BeforeUpdate');
    if (this.name) this.slug = this.name.toLowerCase();
  }

  @AfterUpdate() report() {
    heard.push(`@AfterUpdate of version ${this.version}`);
  }
}

@Entity('safes')
class Safe {
  @PrimaryGeneratedColumn() id!: number;
  @Column('varchar', { nullable: true, transformer: salted }) pin!: string;
  @Column('varchar', { nullable: true, transformer: salted }) papers!: { names: string[] };
  @ManyToOne(() => Crate, (crate) => crate.safes, loose) crate!: Relation<Crate>;
}

@Entity('shelves')
@Tree('materialized-path')
class Shelf {
  @PrimaryGeneratedColumn() id!: number;
  @TreeParent() parent!: Shelf | null;
  @TreeChildren() children!: Shelf[];
}

describe('a flush and save()', () => {
  let host: HostApp;
  let uow: UnitOfWork;
  let dataSource: DataSource;
  let subscriber: EntitySubscriberInterface<Crate>;
  const query = (sql: string) => host.database.query(sql);
  const operate = (work: () => Promise<unknown>) =>
    host.get(Operations).run({ source: 'command', actor: 'test' }, work);
  const first = { where: { id: 1 } };
  const crate = async (options: FindOneOptions<Crate> = {}) => (await uow.findOne(Crate, { ...first, ...options }))!;
  const note = async (id: number) => (await uow.findOne(Note, { where: { id } }))!;
  const stored = async () => (await query('SELECT * FROM crates'))[0];
  const texts = async () => (await query('SELECT text FROM notes ORDER BY id')).map(({ text }) => text);
  const plain = (value: unknown) =>
    JSON.parse(JSON.stringify(value, (key, part) => (key === 'updatedAt' ? new Date(part) > LONG_AGO : part)));

  async function reset() {
    for (const table of ['crate_tags', 'safes', 'crates', 'notes']) await query(`DELETE FROM ${table}`);
    await query("INSERT INTO notes (id, text) VALUES (1, 'one'), (2, 'two')");
    await query(`INSERT INTO crates (id, remark, at, labels, extra, bytes, worth, sizeWidth, sizeHeight, createdAt, updatedAt,
      version, noteId, laterId) VALUES (1, 'r', '2020-01-01', 'a', '{"list":[1]}', 'ab', 100, 5, 6, '2019-01-01', '2019-01-01', 1, 1, 1)`);
    await query('INSERT INTO crate_tags (cratesId, notesId) VALUES (1, 1)');
    await query(`INSERT INTO safes (id, pin, papers) VALUES (1, '00000000"1234"', '00000000{"names":[]}')`);
    heard = [];
  }

  function record(name: string, { entity, databaseEntity, updatedColumns, updatedRelations }: UpdateEvent<Crate>) {
    const [columns, relations] = [updatedColumns, updatedRelations].map((list) => [
      ...new Set(list.map(({ propertyPath }) => propertyPath)),
    ]);
    heard.push(plain({ name, entity, isCrate: entity instanceof Crate, databaseEntity, columns, relations }));
  }

  beforeAll(async () => {
    host = await startHostApp({ entities: [Note, Crate, Safe, Shelf] });
    [uow, dataSource] = [host.get(UnitOfWork), host.get(DataSource)];
    // The definition that TypeORM's `mysql` driver gives a generated column is one that MariaDB refuses.
    await query('ALTER TABLE crates DROP `double`, ADD `double` int AS (`count` * 2) STORED');
    dataSource.getMetadata(Crate).findColumnWithPropertyName('double')!.asExpression = '`count` * 2';
    dataSource.subscribers.push({
      listenTo: () => Crate,
      beforeUpdate: (event) => (record('before', event), subscriber.beforeUpdate?.(event)),
      afterUpdate: (event) => (record('after', event), subscriber.afterUpdate?.(event)),
      beforeInsert: (event) => subscriber.beforeInsert?.(event),
      beforeRemove: (event) => subscriber.beforeRemove?.(event),
    });
  });
  beforeEach(() => ((subscriber = {}), reset()));

  describe('give the same events, row and entity', () => {
    const reverse = ({ entity }: UpdateEvent<Crate>) => (entity!.remark = [...entity!.remark].reverse().join(''));
    const reverseLater = (event: UpdateEvent<Crate>) => event.manager.count(Note).then(() => reverse(event));

    it.each<[string, (crate: Crate) => unknown, EntitySubscriberInterface<Crate>?]>([
      ['no change', () => {}],
      ['a column that a listener derives another from', (it) => (it.name = 'Chest')],
      ['null', (it) => (it.remark = null)],
      ['the source of a generated column', (it) => (it.count = 4)],
      ['only a column that is never updated', (it) => (it.code = 'other')],
      ['that column and another', (it) => Object.assign(it, { code: 'other', count: 2 })],
      ['a decimal and a bigint', (it) => Object.assign(it, { price: '2.50', serial: '9007199254740993' })],
      ['equal dates', (it) => Object.assign(it, { day: new Date(2020, 0, 1), at: new Date(it.at) })],
      ['changes in place', (it) => [it.at.setFullYear(2021), it.labels.push('b'), it.extra.list.push(2)]],
      ['bytes', (it) => it.bytes.fill(1)],
      ["a transformer's instance", (it) => it.worth.add(5)],
      ['an equal instance', (it) => (it.worth = new Money(100))],
      ['an embedded column', (it) => (it.size.width = 9)],
      ['SQL as a value', (it) => Object.assign(it, { count: () => '`count` + 5' })],
      ['the delete date', (it) => (it.deletedAt = LONG_AGO)],
      ['a version and an update date of its own', (it) => Object.assign(it, { version: 7, updatedAt: LONG_AGO })],
      ['a relation', async (it) => (it.note = await dataSource.manager.findOneBy(Note, { id: 2 }))],
      ['a cleared relation', (it) => (it.note = null)],
      ['a lazy relation that is only read', (it) => it.later],
      [
        'a subscriber that sets a column',
        (it) => (it.count = 2),
        { beforeUpdate: (e) => void (e.entity!.remark = 's') },
      ],
      [
        'a subscriber that undoes the change',
        (it) => (it.count = 2),
        { beforeUpdate: (e) => void (e.entity!.count = 1) },
      ],
      ['a subscriber that sets one afterwards', (it) => (it.remark = 'ab'), { afterUpdate: (e) => void reverse(e) }],
      [
        'one that encodes and decodes',
        (it) => (it.remark = 'ab'),
        { beforeUpdate: reverseLater, afterUpdate: reverseLater },
      ],
    ])('for %s', async (_what, change, hooks = {}) => {
      subscriber = hooks;
      const options = { ...first, relations: { note: true } };
      const saved = (await dataSource.manager.findOne(Crate, options))!;
      await change(saved);
      await dataSource.manager.save(saved);
      const expected = plain({ heard, row: await stored(), entity: saved });

      await reset();
      const flushed = await uow.transaction(async () => {
        const loaded = await crate(options);
        await change(loaded);
        await uow.flush();
        return loaded;
      });
      expect(plain({ heard, row: await stored(), entity: flushed })).toEqual(expected);
    });

    it('for a new parent in a tree', async () => {
      const shelves = dataSource.getTreeRepository(Shelf);
      const [one, two] = [await shelves.save(new Shelf()), await shelves.save(new Shelf())];
      const three = await shelves.save(Object.assign(new Shelf(), { parent: one }));
      await shelves.save(Object.assign(new Shelf(), { parent: three }));
      await uow.transaction(async () => ((await uow.findOne(Shelf, { where: { id: three.id } }))!.parent = two));
      const paths = await query('SELECT mpath FROM shelves ORDER BY id');
      expect(paths.map(({ mpath }) => mpath)).toEqual(['1.', '2.', '2.3.', '2.3.4.']);
    });
  });

  it("differ in that a flush keeps another's write, even to an embedded column with an initial value", async () => {
    await operate(async () => {
      const loaded = await crate();
      await query("UPDATE crates SET remark = 'theirs', sizeHeight = 7, version = 5");
      loaded.size.width = 9;
      await uow.flush();
      expect(loaded.version).toBe(6);
    });
    expect(await stored()).toMatchObject({ remark: 'theirs', sizeWidth: 9, sizeHeight: 7 });
    expect(heard[1]).toMatchObject({ columns: ['size.width'], databaseEntity: { remark: 'theirs' } });
  });

  it('keeps the changes of an update that failed, for the next flush', async () => {
    await uow.transaction(async () => {
      const loaded = Object.assign(await crate(), { count: 2, name: null });
      await expect(uow.flush()).rejects.toThrow("Column 'name' cannot be null");
      Object.assign(loaded, { name: 'chest' });
    });
    expect(await stored()).toMatchObject({ count: 2, name: 'chest', version: 2 });
  });

  it('writes a salted column only when it has changed', async () => {
    const safe = async () => (await uow.findOne(Safe, first))!;
    await operate(async () => [await safe(), await safe()]);
    await uow.transaction(async () => (await safe()).papers.names.push('will'));
    expect(await query('SELECT pin, SUBSTR(papers, 9) AS papers FROM safes')).toEqual([
      { pin: '00000000"1234"', papers: '{"names":["will"]}' },
    ]);
  });

  it('tracks what a lazy relation loads, and writes what one is given', async () => {
    await uow.transaction(async () => {
      const loaded = await crate();
      const [later, again] = await Promise.all([loaded.later, loaded.later]);
      expect([later === (await note(1)), again === later]).toEqual([true, true]);
      later!.text = 'changed';
      (await loaded.tags).push(await note(2));
      loaded.later = Promise.resolve(await note(2));
    });
    expect([await texts(), await stored()]).toMatchObject([['changed', 'two'], { laterId: 2, version: 2 }]);
    expect(await query('SELECT notesId FROM crate_tags ORDER BY 1')).toEqual([{ notesId: 1 }, { notesId: 2 }]);
  });

  it('tracks what a new entity inserts by cascade', async () => {
    await uow.transaction(async () => {
      const safe = new Safe();
      uow.persist(Object.assign(new Crate(), { size: new Size(), safes: [safe] }));
      await uow.flush();
      safe.pin = '9';
    });
    expect(await query('SELECT SUBSTR(pin, 9) AS pin FROM safes WHERE id > 1')).toEqual([{ pin: '"9"' }]);
  });

  describe.each<[string, (work: () => Promise<unknown>) => Promise<unknown>]>([
    ['outside a transaction', (work) => operate(work)],
    ['in a transaction', (work) => uow.transaction(work)],
  ])("a repository's write of a tracked entity %s", (_where, run) => {
    const crates = () => dataSource.getRepository(Crate);

    it('is not written again, and a later change is', async () => {
      await run(async () => {
        const loaded = await crates().save(Object.assign(await crate(), { count: 2 }));
        await uow.flush();
        expect(loaded.version).toBe(2);
        loaded.count = 1;
        await uow.flush();
      });
      expect(await stored()).toMatchObject({ count: 1, version: 3 });
    });

    it('is not written again if it changed only a list, and a later change to the list is', async () => {
      await run(async () => {
        const loaded = await crate();
        const [one, two] = [await note(1), await note(2)];
        (await loaded.tags).splice(0, 1, two);
        await crates().save(loaded);
        uow.assertFlushed('save()');
        (await loaded.tags).splice(0, 1, one);
        await uow.flush();
      });
      expect(await query('SELECT notesId FROM crate_tags')).toEqual([{ notesId: 1 }]);
    });

    it('inserts a persisted entity once, and tracks it', () =>
      run(async () => {
        const saved = await dataSource.manager.save(uow.persist(Object.assign(new Note(), { text: 'new' })));
        expect(await note(saved.id)).toBe(saved);
      }));

    it.each<[string, () => Promise<unknown>]>([
      ['flushes', () => uow.flush()],
      ['opens a transaction', () => dataSource.transaction(async () => {})],
      ['rolls one back', () => dataSource.transaction(() => Promise.reject(new Error())).catch(() => {})],
    ])('happens once if a subscriber %s before it', async (_what, act) => {
      const hook = jest.fn(act);
      subscriber = { beforeInsert: hook, beforeUpdate: hook, beforeRemove: hook };
      await run(async () => {
        const loaded = Object.assign(await crate(), { count: 2 });
        const safe = uow.persist(new Safe());
        const added = uow.persist(Object.assign(new Crate(), { size: new Size(), safes: [safe] }));
        await crates().save([loaded, added]);
        expect([hook.mock.calls.length, loaded.version]).toEqual([2, 2]);
        expect(await crate({ where: { id: added.id } })).toBe(added);
        expect(await crate()).toBe(loaded);
        uow.remove(loaded);
        await crates().remove(loaded);
      });
      expect(hook).toHaveBeenCalledTimes(3);
      expect([(await query('SELECT id FROM crates')).length, (await query('SELECT id FROM safes')).length]).toEqual([
        1, 2,
      ]);
    });

    it('is left to the flush if a subscriber has refused it', async () => {
      subscriber = { beforeUpdate: jest.fn(async () => {}).mockRejectedValueOnce(new Error('not now')) };
      await run(async () => {
        await expect(crates().save(Object.assign(await crate(), { count: 2 }))).rejects.toThrow('not now');
        await uow.flush();
      });
      expect(await stored()).toMatchObject({ count: 2, version: 2 });
    });

    it('leaves nothing to write after remove()', async () => {
      await run(async () => crates().remove(Object.assign(await crate(), { count: 2 })));
      expect([heard, await stored()]).toEqual([[], undefined]);
    });

    it('keeps other changes through softRemove() and recover(), and writes no column that was not read', async () => {
      await run(async () => {
        const loaded = Object.assign(await crate({ select: { id: true, count: true } }), { count: 2 });
        await crates().recover(await crates().softRemove(loaded));
        await uow.flush();
      });
      expect(await stored()).toMatchObject({ count: 2, remark: 'r', deletedAt: null, version: 4 });
    });

    it('does not pass for stored once it is rolled back', async () => {
      const changeAgain = run(async () => {
        const loaded = await crate();
        const failing = dataSource.transaction(async (manager) => {
          await manager.save(Object.assign(loaded, { count: 2 }));
          throw new Error('No');
        });
        await expect(failing).rejects.toThrow('No');
        loaded.count = 3;
        await uow.flush();
      });
      await expect(changeAgain).rejects.toThrow('Crate 1 (count) was changed after a rollback');
    });
  });

  describe('a subscriber that uses the unit of work', () => {
    const count = () => uow.transaction(async () => (await crate()).count++);

    it.each(['beforeUpdate', 'afterUpdate'])('has its changes in %s written by the same flush', async (hook) => {
      subscriber = {
        [hook]: async () => {
          (await note(1)).text = 'changed';
          uow.remove(await note(2));
          uow.persist(Object.assign(new Note(), { text: 'audit' }));
        },
      };
      await count();
      expect(await texts()).toEqual(['changed', 'audit']);
    });

    it.each<[string, () => Promise<unknown>]>([
      ['flush', () => uow.flush()],
      ['roll back a transaction of its own', () => uow.transaction(() => Promise.reject(new Error())).catch(() => {})],
    ])('may %s', async (_what, hook) => {
      subscriber = { beforeUpdate: hook, afterUpdate: hook };
      await count();
      expect([heard.length, await stored()]).toMatchObject([4, { count: 2, version: 2 }]);
    });

    it('loses no link to the new entity that it is told of, if it rolls back a transaction of its own', async () => {
      subscriber = { beforeInsert: () => uow.transaction(() => Promise.reject(new Error())).catch(() => {}) };
      const added = Object.assign(new Crate(), { size: new Size() });
      await uow.transaction(async () => ((await uow.findOne(Safe, first))!.crate = uow.persist(added)));
      expect(await query('SELECT crateId FROM safes')).toEqual([{ crateId: added.id }]);
    });

    it('may flush a further change to the same entity', async () => {
      subscriber = { afterUpdate: ({ entity }) => (Object.assign(entity!, { remark: 'seen' }), uow.flush()) };
      await count();
      expect(await stored()).toMatchObject({ count: 2, remark: 'seen', version: 3 });
    });

    it('is stopped if it never comes to rest', async () => {
      subscriber = { afterUpdate: async () => (await crate()).count++ };
      await expect(count()).rejects.toThrow('make a new change at every write: Crate 1 (count)');
      expect(await stored()).toMatchObject({ count: 1 });
    });
  });

  it('loses no change that other code makes while a subscriber waits', async () => {
    await uow.transaction(async () => {
      const loaded = await crate();
      const called = new Promise((resolve) => {
        subscriber = { afterUpdate: ({ manager }) => (resolve(null), manager.count(Note)) };
      });
      loaded.count = 2;
      await Promise.all([uow.flush(), uow.flush(), called.then(() => (loaded.remark = 'meanwhile'))]);
    });
    expect(await stored()).toMatchObject({ count: 2, remark: 'meanwhile', version: 3 });
  });
});
