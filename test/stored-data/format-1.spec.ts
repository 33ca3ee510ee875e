import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { JobQueueGroup } from '../../src/core/index.js';
import { HostCron, HostModule, Note, Work } from '../fixtures/format-1-host.js';
import type { TestBackend } from '../support/backend.js';
import { type TestDatabase, waitFor } from '../support/index.js';
import { readMailFolder } from '../support/mail.js';
import { FORMAT_1, loadFormat1 } from './format-1.js';

/** Each `table.column` whose values a migration rewrites on purpose. A test below must show that its meaning is kept. */
const REWRITTEN: string[] = [];

async function readTables({ query }: TestDatabase) {
  const tables: Record<string, { columns: any[]; indexes: string[]; rows: any[] }> = {};
  for (const name of (await query('SHOW TABLES')).flatMap(Object.values)) {
    const indexes = await query(`SHOW INDEX FROM ${name}`);
    tables[name] = {
      columns: await query(`SHOW COLUMNS FROM ${name}`),
      indexes: indexes.map((part) => `${part.Key_name} ${part.Seq_in_index} ${part.Column_name} ${part.Non_unique}`),
      rows: await query(`SELECT * FROM ${name}`),
    };
  }
  return tables;
}

describe('what the first release stored, once migrated', () => {
  let before: Awaited<ReturnType<typeof readTables>>;
  let after: typeof before;
  let backend: TestBackend;

  beforeAll(async () => {
    const { database, upgrade } = await loadFormat1();
    before = await readTables(database);
    backend = await upgrade(HostModule);
    after = await readTables(database);
  });

  it('has every row, with every value', () => {
    expect(before.payment_invoices!.rows).toHaveLength(6);
    for (const [table, { rows }] of Object.entries(before)) {
      const kept = rows.map((row) => Object.entries(row).filter(([name]) => !REWRITTEN.includes(`${table}.${name}`)));
      const expected = kept.map((values) => expect.objectContaining(Object.fromEntries(values)));
      expect({ table, rows: after[table]?.rows }).toEqual({ table, rows: expect.arrayContaining(expected) });
    }
  });

  it("leaves the core's tables fit for that release's workers, which run on during a deploy", () => {
    for (const [table, old] of Object.entries(before).filter(([name]) => name.startsWith('cms_'))) {
      const { columns, indexes } = after[table]!;
      const added = columns.filter(({ Field }) => !old.columns.some((column) => column.Field === Field));

      const same = old.columns.map((column) => ({ ...column, Key: expect.any(String) }));
      expect(columns).toEqual(expect.arrayContaining(same));
      expect(indexes).toEqual(expect.arrayContaining(old.indexes));
      expect(added.filter(({ Null, Default }) => Null === 'NO' && Default === null)).toEqual([]);
      expect(added.filter(({ Extra }) => /(VIRTUAL|STORED) GENERATED/.test(Extra))).toEqual([]);
    }
  });

  it('has every file, and serves the feeds, images and invoices', async () => {
    const entries = readdirSync(`${FORMAT_1}/files`, { recursive: true, withFileTypes: true });
    for (const { parentPath, name } of entries.filter((entry) => entry.isFile())) {
      const file = join(parentPath, name);
      const kept = readFileSync(join(backend.dataDir, relative(`${FORMAT_1}/files`, file)));
      expect([file, kept.equals(readFileSync(file))]).toEqual([file, true]);
    }

    const { body: images } = await backend.admin.get('/admin/eshop/products/CLOCK-OAK/images').expect(200);
    await backend.http.get(images[0].paths[0]).expect(200).expect('Content-Type', 'image/webp');
    await backend.http.get('/feeds/heureka.xml').expect(200);
    await backend.admin.get('/admin/payment/invoices/1/pdf').expect(200).expect('Content-Type', /pdf/);
  });

  it.each(
    [
      ['runs', 'locks', 'ledger', 'notifications', 'audit', 'jobs?type=host.note&state=abandoned'],
      ['eshop/products', 'eshop/orders', 'eshop/complaints', 'eshop/imports', 'system/accounts'],
      ['payment/payments', 'payment/invoices', 'payment/schedules', 'bazaar/adverts', 'bazaar/companies'],
    ].flat(),
  )('is listed at /admin/%s', async (path) => {
    const { body } = await backend.admin.get(`/admin/${path}`).expect(200);

    expect(body.items.length).toBeGreaterThan(0);
  });
});

describe('what the first release left to do', () => {
  let backend: TestBackend;
  let done: string[];
  const get = async (path: string) => (await backend.admin.get(`/admin/${path}`).expect(200)).body;
  const post = (path: string, body = {}) => backend.admin.post(`/admin/${path}`).send(body);

  beforeEach(async () => {
    backend = await (await loadFormat1()).upgrade(HostModule);
    ({ done } = backend.get(Work));
  });

  it("runs each job once and at its time, a dead worker's too", async () => {
    const drain = async () => {
      await backend.orloj.drain({ types: ['host.note', 'host.limited', 'host.paused', 'host.export'] });
      return done.splice(0);
    };
    await backend.get(JobQueueGroup).push(Note, { name: 'twin' });

    const first = await drain();

    expect(first.filter((name) => !name.startsWith('hanging'))).toEqual(['urgent', 'twin', 'newer root']);
    await waitFor(async () => first.push(...(await drain())) >= 6);
    const rescued = first.filter((name) => name.startsWith('hanging'));
    expect(rescued.sort()).toEqual(['hanging export from page 3', 'hanging limited', 'hanging limited']);

    backend.orloj.advanceClock('2h');
    expect(await drain()).toEqual(['failing', 'delayed']);
    await post('queues/resume', { type: 'host.paused' });
    await post('queues/retry', { type: 'host.note', state: 'abandoned' });
    expect((await drain()).sort()).toEqual(['hopeless', 'paused job']);
    expect(await backend.get(JobQueueGroup).find(14)).toMatchObject({ state: 'cancelled' });
  });

  it("keeps to the tasks' times, pauses, guards and ledger", async () => {
    const { due } = backend.get(HostCron);
    due.set(1, 'exhausted advert').set(2, 'failing advert');

    await backend.orloj.runSchedules();
    await backend.orloj.runTask('host/review');

    expect(done.splice(0).sort()).toEqual(['failing advert', 'restored advert 4']);
    expect(await backend.orloj.runTask('system/account/purge')).toMatchObject({ skipped: 'ran_recently' });
    expect(await get('runs/28')).toMatchObject({ task: 'host/long', status: 'interrupted' });
    const { items } = await get('ledger?queue=host.review');
    expect(items.map(({ state }: any) => state)).toEqual(['exhausted', 'permanent']);

    backend.orloj.advanceClock('7m');
    await backend.orloj.runSchedules();
    expect(done.sort()).toEqual(['hanging task', 'tick']);
  });

  it('goes on with the shop, and repeats no payment, invoice or mail', async () => {
    const stockOf = async (sku: string) => (await get(`eshop/products/${sku}`)).stock;
    const mails = await readMailFolder(backend.dataDir);
    const [key] = mails.flatMap(({ text }) => text!.match(/[\da-f]{48}/) ?? []);
    expect([await stockOf('CUCKOO'), await stockOf('CLOCK-ASH')]).toEqual([1, 18]);
    await post('system/accounts/activate', { key }).expect(200);
    await post('payment/payments', { provider: 'bank', providerId: 'waiting', orderId: 7, amount: '4990.00' });

    backend.orloj.advanceClock('32d');
    for (const { name } of await get('tasks')) {
      if (name !== 'system/job/run')
        expect([name, (await backend.orloj.runTask(name)).status]).not.toEqual([name, 'error']);
    }
    await backend.orloj.drain({ types: ['payment.issue-invoice', 'payment.mail-invoice'] });

    const invoices = (await get('payment/invoices')).items.sort((a: any, b: any) => a.id - b.id);
    expect(invoices.map(({ number }: any) => number)).toEqual([1, 2, 3, 4, 5, 6, 7, 8].map((n) => `2027-00000${n}`));
    const added = invoices
      .slice(6)
      .map(({ paymentId, periodFrom, total }: any) => `${paymentId ?? periodFrom}: ${total}`);
    expect(added.sort()).toEqual(['2027-02-01: 560.00', '5: 4990.00']);
    const mailed = (await readMailFolder(backend.dataDir)).flatMap(({ subject }) => subject!.match(/2027-\d+/) ?? []);
    expect(mailed.sort()).toEqual(invoices.map(({ number }: any) => number));

    // The unpaid orders have expired and given back their pieces. The paid one keeps its own.
    expect([await stockOf('CUCKOO'), await stockOf('CLOCK-ASH'), await stockOf('METRONOME')]).toEqual([2, 20, 4]);
  });
});
