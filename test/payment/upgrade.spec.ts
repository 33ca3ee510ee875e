import { DataSource } from 'typeorm';
import { extractText } from 'unpdf';
import { CreateEshop1790000000000 } from '../../src/modules/eshop/migrations/create-eshop.migration.js';
import { CreatePayment1790000002000 } from '../../src/modules/payment/migrations/create-payment.migration.js';
import { startBackend, type TestBackend } from '../support/backend.js';
import { createDatabase } from '../support/index.js';
import { addOrder, paymentFor } from './shop.js';

const SUPPLIER = { name: 'Ukázkový obchod', address: 'Příkladná 1', vatId: 'CZ00000000' };
const CUSTOMER = { name: 'Smyšlená čajovna', address: 'Zkušební 2', email: 'buyer@example.com' };
const PART = {
  name: 'Část úhrady',
  quantity: 1,
  unitPrice: '770.00',
  netUnitPrice: '770.00',
  vatRate: 0,
  total: '770.00',
};

let shop: TestBackend;
let orders: Record<'partPaid' | 'free' | 'overdue' | 'caughtUp', number>;

const get = async (path: string) => (await shop.admin.get(`/admin/${path}`).expect(200)).body;

/** The tables and rows of 0.1.0, in production with no mail server. */
beforeAll(async () => {
  const database = await createDatabase();
  const migrations = [CreateEshop1790000000000, CreatePayment1790000002000];
  const released = await new DataSource({ ...database.options, migrations }).initialize();
  await released.runMigrations({ transaction: 'none' });
  await released.destroy();

  orders = {
    partPaid: await addOrder(database),
    free: await addOrder(database),
    overdue: await addOrder(database),
    caughtUp: await addOrder(database, 'paid'),
  };
  await database.query('UPDATE eshop_orders SET due_at = created_at, total = IF(id = ?, 0, total)', [orders.free]);
  await database.query('INSERT INTO payment_supplier VALUES (1, ?)', [JSON.stringify(SUPPLIER)]);
  await database.query(
    `INSERT INTO payment_payments VALUES (1, 'cash', 'a', ?, 770, '2020-02-03', FALSE, 'issued'),
       (2, 'catch-up', 'b', ?, 1770, '2020-02-03', FALSE, 'issued'), (3, 'bank', 'c', ?, 1770, '2020-02-04', FALSE, 'due')`,
    [orders.partPaid, orders.caughtUp, orders.caughtUp],
  );
  const copies = [SUPPLIER, CUSTOMER, [PART], [{ vatRate: 0, base: '770.00', vat: '0.00', total: '770.00' }]];
  for (const [id, orderId, total] of [
    [1, orders.partPaid, 770],
    [2, orders.caughtUp, 1770],
  ]) {
    await database.query(
      "INSERT INTO payment_invoices VALUES (?, NULL, NULL, '2020-02-03', '2020-02-03', NULL, 'Objednávka', ?, ?, NOW())",
      [[id, `2020-00000${id}`, id, orderId], copies.map((copy) => JSON.stringify(copy)), total],
    );
  }
  shop = await startBackend({ database, env: { NODE_ENV: 'production' } });
});

it('prints an issued invoice as it was', async () => {
  const { text } = await extractText(new Uint8Array(await get('payment/invoices/1/pdf')), { mergePages: true });

  expect(text.replace(/\s+/g, ' ')).toBe(
    'Faktura – daňový doklad č. 2020-000001 Objednávka Dodavatel Odběratel Ukázkový obchod Smyšlená čajovna ' +
      'Příkladná 1 DIČ: CZ00000000 Zkušební 2 Datum vystavení 3. 2. 2020 Datum zdanitelného plnění 3. 2. 2020 ' +
      'Položka Množství Za kus bez DPH DPH Celkem s DPH Část úhrady 1 770,00 0 % 770,00 ' +
      'Sazba Základ daně (Kč) DPH (Kč) Celkem (Kč) 0 % 770,00 0,00 770,00 Celkem 770,00 Kč Uhrazeno, neplaťte. ' +
      'Faktura 2020-000001, strana 1 z 1',
  );
});

it('expires only the stored order that costs something and has had nothing paid', async () => {
  await shop.orloj.runTask('eshop/order/expire');

  const statuses = [orders.partPaid, orders.free, orders.overdue].map(
    async (id) => (await get(`eshop/orders/${id}`)).status,
  );
  expect(await Promise.all(statuses)).toEqual(['unpaid', 'paid', 'cancelled']);
});

it('goes on invoicing for the stored supplier, says once what it lacks, and counts nothing as mailed', async () => {
  await shop.admin
    .post('/admin/payment/payments')
    .send(paymentFor(orders.partPaid, { amount: '1000' }))
    .expect(201);
  for (let run = 0; run < 2; run++) await shop.orloj.runTask('payment/document/generate');
  await shop.orloj.drain({ allowFailures: true });

  const { items } = await get('payment/invoices');
  expect(items).toMatchObject([
    { total: '1000.00', supplier: SUPPLIER, mailedAt: null },
    { paymentId: 3 },
    { paymentId: 1 },
  ]);
  expect(items[0].lines.at(-1).name).toContain('2020-000001');
  expect(items[0].vatSubtotals).toHaveLength(2);
  expect(await shop.database.query('SELECT message FROM cms_notifications')).toEqual([
    { message: expect.stringContaining("without the supplier's companyId and registerEntry") },
  ]);
});
