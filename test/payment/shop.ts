import type { TestDatabase } from '../support/index.js';

export const SUPPLIER = {
  name: 'Ukázkový obchod s.r.o.',
  address: 'Příkladná 1',
  companyId: '00000000',
  vatId: 'CZ00000000',
  registerEntry: 'Zapsáno v obchodním rejstříku',
};
export const TOTAL = '1770.00';

let payments = 0;

export function paymentFor(orderId: number, more = {}) {
  return { provider: 'gateway', providerId: `p-${++payments}`, orderId, amount: TOTAL, ...more };
}

/** 1,210 CZK at 21 % and 560 CZK at 12 %. */
export async function addOrder(database: TestDatabase, status = 'unpaid', email = 'buyer@example.com') {
  const { insertId: id }: any = await database.query(
    `INSERT INTO eshop_orders (status, buyer_name, buyer_address, buyer_email, total, due_at, created_at)
     VALUES (?, 'Smyšlená čajovna', 'Zkušební 2', ?, ?, '2999-01-01', '2020-02-03 12:00')`,
    [status, email, TOTAL],
  );
  await database.query('INSERT INTO eshop_order_lines (order_id, name, quantity, unit_price, vat_rate) VALUES ?', [
    [
      [id, 'Konvice', 1, '1210.00', 21],
      [id, 'Čaj', 2, '280.00', 12],
    ],
  ]);
  return id as number;
}

/** Fails unless each year's numbers run from 1 with no gap, and end where its counter stands. */
export async function expectGaplessNumbers(database: TestDatabase) {
  const counters = await database.query('SELECT year, last_number FROM payment_invoice_counters ORDER BY year');
  const invoices = await database.query('SELECT number FROM payment_invoices ORDER BY number');
  expect(invoices.map(({ number }) => number)).toEqual(
    counters.flatMap(({ year, last_number: length }) =>
      Array.from({ length }, (_, index) => `${year}-${String(index + 1).padStart(6, '0')}`),
    ),
  );
}
