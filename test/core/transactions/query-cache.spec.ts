import { DataSource } from 'typeorm';
import { UnitOfWork } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { createDatabase } from '../../support/database.js';
import { startHostApp } from '../../support/host-app.js';
import type { HostApp } from '../../support/host-app.js';
import { waitFor } from '../../support/wait-for.js';

describe("TypeORM's query cache", () => {
  let host: HostApp;
  let uow: UnitOfWork;
  let dataSource: DataSource;
  const cached = { where: { id: 1 }, cache: { id: 'note', milliseconds: 60_000 } };
  const read = async () => (await dataSource.manager.findOne(Note, cached))?.text;
  const write = (text: string) => dataSource.manager.update(Note, 1, { text });
  const entries = () => host.database.query('SELECT identifier FROM `query-result-cache`');

  beforeAll(async () => {
    const database = await createDatabase();
    const options = { ...database.options, cache: { alwaysEnabled: true, duration: 60_000 } };
    const schema = await new DataSource({ ...options, entities: [Note], synchronize: true }).initialize();
    await schema.manager.insert(Note, { id: 1, text: 'old' });
    await schema.destroy();
    host = await startHostApp({ entities: [Note], database: { ...database, options } });
    [uow, dataSource] = [host.get(UnitOfWork), host.get(DataSource)];
  });
  beforeEach(async () => {
    await write('old');
    await dataSource.queryResultCache!.clear();
  });

  it("serves the host's reads, and never the unit of work's", async () => {
    await Promise.all([read(), dataSource.manager.find(Note)]);
    await write('new');
    expect(await read()).toBe('old');
    expect([await uow.findOne(Note, cached), ...(await uow.find(Note))]).toMatchObject([
      { text: 'new' },
      { text: 'new' },
    ]);
  });

  it('is not read in a transaction', async () => {
    await read();
    expect(await uow.transaction(() => write('new').then(read))).toBe('new');
  });

  it('is not filled in a transaction', async () => {
    await uow.transaction(read);
    expect(await entries()).toEqual([]);
  });

  it.each<[string, () => Promise<void>]>([
    ['remove', () => dataSource.queryResultCache!.remove(['note'])],
    ['clear', () => dataSource.queryResultCache!.clear()],
  ])(
    'has no stale entry after a transaction that calls %s, though another reader came between',
    async (_what, evict) => {
      let otherReads!: () => void;
      const otherRead = new Promise<void>((resolve) => (otherReads = resolve)).then(read);
      await uow.transaction(async () => {
        await write('new');
        await evict();
        otherReads();
        expect(await otherRead).toBe('old');
      });
      expect(await dataSource.manager.findOne(Note, cached)).toMatchObject({ text: 'new' });
      await waitFor(async () => (await read()) === 'new' && (await entries()).some((it) => it.identifier === 'note'));
      expect(await read()).toBe('new');
    },
  );

  it('commits nothing by being cleared in a transaction', async () => {
    const failing = uow.transaction(async () => {
      await write('new');
      await dataSource.queryResultCache!.clear();
      throw new Error('No');
    });
    await expect(failing).rejects.toThrow('No');
    expect(await read()).toBe('old');
  });
});
