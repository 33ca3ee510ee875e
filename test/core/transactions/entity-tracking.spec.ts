import {
  ChildEntity,
  Column,
  Entity,
  JoinTable,
  ManyToMany,
  ManyToOne,
  PrimaryColumn,
  TableInheritance,
  VersionColumn,
} from 'typeorm';
import type { FindOneOptions, Relation } from 'typeorm';
import { UnitOfWork } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { startHostApp } from '../../support/host-app.js';
import type { HostApp } from '../../support/host-app.js';

const loose = { createForeignKeyConstraints: false };

class Address {
  @Column('varchar', { default: '' }) city!: string;
  @Column('varchar', { default: '' }) street!: string;
}

@Entity('posts')
@TableInheritance({ column: { type: 'varchar', name: 'kind' } })
class Post {
  @PrimaryColumn('bigint') id!: string;
  @Column('varchar') state = 'draft';
  @Column('varchar', { select: false, default: '' }) secret = 'unset';
  @Column('int', { default: 0, transformer: { from: BigInt, to: (cents?: bigint) => Number(cents ?? 0) } })
  cents!: bigint;
  @Column(() => Address) address!: Address;
  @VersionColumn() version!: number;
  @ManyToOne(() => Note, loose) note!: Relation<Note> | null;
  @Column('int', { nullable: true }) sourceId!: number | null;
  @ManyToOne(() => Note, loose) source!: Relation<Note> | null;
  @ManyToOne(() => Note, { ...loose, lazy: true }) later!: Promise<Note>;
  @ManyToMany(() => Note, loose) @JoinTable({ name: 'post_links' }) links!: Note[];
}

@ChildEntity('poll')
class Poll extends Post {
  @Column('int', { nullable: true }) votes!: number;
}

describe('tracking an entity', () => {
  let host: HostApp;
  let uow: UnitOfWork;
  const query = (sql: string) => host.database.query(sql);
  const note = async (id: number) => (await uow.findOne(Note, { where: { id } }))!;
  const post = async (options: FindOneOptions<Post> = {}) =>
    (await uow.findOne(Post, { where: { id: '1' }, ...options }))!;
  const postWith = (relation: keyof Post) => post({ relations: { [relation]: true } });
  const stored = async () => (await query('SELECT * FROM posts'))[0];
  const texts = async () => (await query('SELECT text FROM notes ORDER BY id')).map(({ text }) => text);
  const links = async () => (await query('SELECT notesId AS id FROM post_links ORDER BY 1')).map(({ id }) => id);

  beforeAll(async () => {
    host = await startHostApp({ entities: [Note, Post, Poll] });
    uow = host.get(UnitOfWork);
  });
  beforeEach(async () => {
    for (const table of ['post_links', 'posts', 'notes']) await query(`DELETE FROM ${table}`);
    await query("INSERT INTO notes (id, text) VALUES (1, 'one'), (2, 'two'), (3, 'three')");
    await query(
      "INSERT INTO posts (id, kind, state, secret, version, noteId, sourceId, laterId) VALUES (1, 'poll', 'live', 's', 1, 1, 1, 1)",
    );
    await query('INSERT INTO post_links (postsId, notesId) VALUES (1, 1), (1, 2)');
  });

  it('writes embedded and transformed columns, and counts the version', async () => {
    await uow.transaction(async () => {
      const loaded = await post();
      await query("UPDATE posts SET addressStreet = 'theirs'");
      loaded.address.city = 'Brno';
      loaded.cents += 5n;
      await uow.flush();
      expect(loaded.version).toBe(2);
    });
    expect(await stored()).toMatchObject({ addressCity: 'Brno', addressStreet: 'theirs', cents: 5, version: 2 });
  });

  it('gives one instance whether the row is read as a parent or as a child class', async () => {
    await uow.transaction(async () => {
      const [poll] = await uow.find(Poll);
      expect(await post()).toBe(poll);
      poll!.votes = 3;
    });
    expect(await stored()).toMatchObject({ votes: 3, kind: 'poll' });
  });

  it('changes the key of the row that was read, and no other row', async () => {
    await uow.transaction(async () => ((await note(3)).id = 4));
    expect(await query('SELECT text FROM notes WHERE id = 4')).toEqual([{ text: 'three' }]);
  });

  it('takes no initial value of the class for a value that was read', async () => {
    await uow.transaction(async () => {
      const loaded = await post({ select: { id: true, state: true, secret: true } });
      await post({ select: { id: true } });
      await post({ select: { id: true, version: true } });
      expect(loaded.state).toBe('live');
      await post();
      expect(loaded.secret).toBe('s');
    });
    await uow.transaction(async () => expect((await post({ select: { id: true } })).state).toBe('draft'));
    expect(await stored()).toMatchObject({ state: 'live', secret: 's', version: 1 });
  });

  it('puts the instance that it already has into a relation', async () => {
    await uow.transaction(async () => {
      const first = await note(1);
      const [{ note: related }, { links: listed }] = [await postWith('note'), await postWith('links')];
      expect([related === first, listed.includes(first)]).toEqual([true, true]);
      related!.text = 'changed';
    });
    expect(await texts()).toEqual(['changed', 'two', 'three']);
  });

  it('follows a relation that another write has moved, and leaves the former entity as it is', async () => {
    await uow.transaction(async (manager) => {
      const former = (await postWith('note')).note;
      await manager.query('UPDATE posts SET noteId = 2');
      expect([(await postWith('note')).note?.id, former]).toMatchObject([2, { id: 1, text: 'one' }]);
    });
  });

  it('drops from a list what another write has taken out', async () => {
    await uow.transaction(async (manager) => {
      await postWith('links');
      await manager.query('DELETE FROM post_links WHERE notesId = 2');
      expect((await postWith('links')).links).toMatchObject([{ id: 1 }]);
    });
  });

  it.each<[string, (post: Post) => unknown, number | null]>([
    ['its key column', (post) => (post.sourceId = 2), 2],
    ['an entity', async (post) => (post.source = await note(2)), 2],
    ['a copy, then its key column', (post) => Object.assign(post, { source: { ...post.source }, sourceId: 2 }), 2],
    ['null', (post) => (post.source = null), null],
  ])('repoints a loaded relation that is given %s', async (_what, change, sourceId) => {
    await uow.transaction(async () => {
      const loaded = await postWith('source');
      await change(loaded);
      await uow.flush();
      expect([loaded.sourceId, loaded.source?.id ?? sourceId]).toEqual([sourceId, sourceId]);
    });
    expect(await stored()).toMatchObject({ sourceId, version: 2 });
  });

  it('clears a relation that has no key column of its own', async () => {
    await uow.transaction(async () => ((await postWith('note')).note = null));
    expect(await stored()).toMatchObject({ noteId: null });
  });

  it('writes the changes to a many-to-many list', async () => {
    await uow.transaction(async () => {
      const loaded = await postWith('links');
      loaded.links = loaded.links.filter(({ id }) => id !== 1);
      loaded.links.push(await note(3), uow.persist(Object.assign(new Note(), { id: 4, text: 'four' })));
    });
    expect(await links()).toEqual([2, 3, 4]);
    await uow.transaction(async () => ((await post()).links = [await note(1), await note(2)]));
    expect(await links()).toEqual([1, 2]);
  });

  it('refuses a related entity that was never persisted, and links one that was', async () => {
    const link = (keep: (note: Note) => Note) =>
      uow.transaction(async () => ((await post()).note = keep(Object.assign(new Note(), { text: 'new' }))));
    await expect(link((created) => created)).rejects.toThrow('Post "1" (note) refers to a new Note. Call persist()');
    await link((created) => uow.persist(created));
    expect(await query('SELECT text FROM posts JOIN notes ON notes.id = noteId')).toEqual([{ text: 'new' }]);
  });

  it('loads no lazy relation by itself', async () => {
    await uow.transaction(async () => {
      const loaded = await post();
      await note(1);
      expect(Object.keys(loaded).filter((key) => key.includes('later'))).toEqual([]);
    });
    expect(await stored()).toMatchObject({ version: 1 });
  });
});
