import { createConnection } from 'mysql2/promise';
import { FailureStore } from '../../src/core/batches/failure.store.js';
import { Clock, JobQueueGroup } from '../../src/core/index.js';
import { InvoiceIssuer } from '../../src/modules/payment/invoice/invoice-issuer.service.js';
import { startBackend, type TestBackend } from '../support/backend.js';
import { onCleanup, waitFor } from '../support/index.js';
import { startSmtpServer } from '../support/mail.js';
import { addOrder, expectGaplessNumbers, paymentFor, SUPPLIER, TOTAL } from './shop.js';

let shop: TestBackend;
let smtp: Awaited<ReturnType<typeof startSmtpServer>>;

beforeAll(async () => {
  smtp = await startSmtpServer();
  shop = await startBackend({ env: { SMTP_URL: smtp.url } });
  moveTo('2090-12-20T12:00:00Z');
});

afterEach(() => expectGaplessNumbers(shop.database));

function moveTo(moment: string) {
  shop.orloj.advanceClock(Date.parse(moment) - shop.get(Clock).now().getTime());
}

const pay = (payment: object) => shop.admin.post('/admin/payment/payments').send(payment);
const run = (task: string) => shop.orloj.runTask(task);
const runJobs = () => shop.orloj.drain({ allowFailures: true });
const statusOf = async (id: number) =>
  (await shop.database.query('SELECT status FROM eshop_orders WHERE id = ?', [id]))[0].status;
const invoicesOf = async (filter: object) =>
  (await shop.admin.get('/admin/payment/invoices').query(filter).expect(200)).body.items.reverse();
const failureOf = async (id: number) =>
  (await shop.database.query('SELECT * FROM cms_system_cron_failures WHERE item_id = ?', [String(id)]))[0];
const notifications = async () =>
  (await shop.database.query('SELECT message FROM cms_notifications')).map(({ message }) => message).join('\n');

it('keeps a payment waiting, and says why, until the supplier is set', async () => {
  const orderId = await addOrder(shop.database);
  const { body: payment } = await pay(paymentFor(orderId)).expect(201);
  await run('payment/document/generate');
  expect((await failureOf(payment.id)).error).toContain('PUT /admin/payment/supplier');

  await shop.admin.put('/admin/payment/supplier').send(SUPPLIER).expect(200);
  shop.orloj.advanceClock('2m');
  await run('payment/document/generate');
  expect(await invoicesOf({ orderId })).toMatchObject([{ number: '2090-000001', paymentId: payment.id }]);
});

describe('a payment', () => {
  it('pays its order, and its job issues and mails the invoice', async () => {
    const orderId = await addOrder(shop.database, 'unpaid', 'first@example.com');
    await pay(paymentFor(orderId, { paidAt: '2090-11-30T23:30:00Z' })).expect(201);
    expect(await statusOf(orderId)).toBe('paid');
    await runJobs();

    const [invoice] = await invoicesOf({ orderId });
    expect(invoice).toMatchObject({
      issuedOn: '2090-12-20',
      taxDate: '2090-12-01',
      total: TOTAL,
      mailedAt: expect.any(String),
      lines: [
        { name: 'Konvice', quantity: 1, netUnitPrice: '1000.00', vatRate: 21 },
        { name: 'Čaj', quantity: 2, netUnitPrice: '250.00', vatRate: 12 },
      ],
      vatSubtotals: [
        { vatRate: 21, base: '1000.00', vat: '210.00' },
        { vatRate: 12, base: '500.00', vat: '60.00' },
      ],
    });
    const mails = smtp.received.filter(({ recipients }) => recipients.includes('first@example.com'));
    expect(mails).toMatchObject([{ attachments: [{ filename: `faktura-${invoice.number}.pdf` }] }]);
    expect(Buffer.from(mails[0]!.attachments[0]!.content as ArrayBuffer).toString('latin1')).toMatch(/^%PDF/);
    const pdf = await shop.admin.get(`/admin/payment/invoices/${invoice.id}/pdf`).expect('Content-Type', /pdf/);
    expect(pdf.body.toString('latin1')).toMatch(/^%PDF/);
  });

  it('is recorded once, however often and at once the provider reports it', async () => {
    const payment = paymentFor(await addOrder(shop.database));
    const answers = await Promise.all(Array.from({ length: 8 }, () => pay(payment)));

    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([...Array(7).fill(200), 201]);
    expect(new Set(answers.map(({ body }) => body.id)).size).toBe(1);
    const { body } = await pay({ ...payment, amount: '1.00' }).expect(409);
    expect(body.message).toContain(`already recorded, as ${TOTAL} CZK`);
  });

  it.each([
    [{ amount: 1770 }, 'amount'],
    [{ amount: '0.00' }, 'amount'],
    [{ amount: '1,5' }, 'amount'],
    [{ providerId: 'a ' }, 'providerId'],
    [{ paidAt: '2090-02-30T10:00:00Z' }, 'paidAt'],
    [{ paidAt: '2090-02-03T10:00:00' }, 'paidAt'],
    [{ paidAt: '2190-02-03T10:00:00Z' }, 'paidAt'],
    [{ currency: 'EUR' }, 'currency'],
  ])('is refused with %j', async (bad, field) => {
    expect(String((await pay(paymentFor(1, bad)).expect(400)).body.message)).toContain(field);
  });

  it('in parts is invoiced in parts, up to the order and no further', async () => {
    const orderId = await addOrder(shop.database);
    await pay(paymentFor(orderId, { amount: '885' })).expect(201);
    expect(await statusOf(orderId)).toBe('unpaid');
    expect(await notifications()).toContain(`Order ${orderId} is paid in part and lacks 885.00 CZK`);
    await pay(paymentFor(orderId, { amount: '900' })).expect(201);
    expect(await statusOf(orderId)).toBe('paid');
    await run('payment/document/generate');

    const half = { total: '885.00', vatSubtotals: [{ vat: '105.00' }, { vat: '30.00' }] };
    expect(await invoicesOf({ orderId })).toMatchObject([half, half]);
    expect(await notifications()).toContain(`overpays order ${orderId} by 15.00 CZK`);
  });

  it('for a missing, cancelled or fully paid order is set aside for a person, and holds up no other', async () => {
    const [cancelled, twice] = [await addOrder(shop.database, 'cancelled'), await addOrder(shop.database)];
    const ids: number[] = [];
    for (const orderId of [4040, cancelled, twice, twice]) ids.push((await pay(paymentFor(orderId))).body.id);
    await run('payment/document/generate');

    expect((await failureOf(ids[0]!)).error).toContain('order 4040, which does not exist');
    expect((await failureOf(ids[1]!)).error).toContain('which was cancelled');
    expect((await failureOf(ids[3]!)).error).toContain('had nothing left to pay');
    expect((await shop.admin.get(`/admin/payment/payments/${ids[0]}`)).body.invoicing).toBe('dismissed');
    expect(await invoicesOf({ orderId: twice })).toMatchObject([{ paymentId: ids[2] }]);
    expect(await statusOf(cancelled)).toBe('cancelled');
    expect(await notifications()).toContain('payment.document.generate');

    await shop.database.query("UPDATE eshop_orders SET status = 'paid' WHERE id = ?", [cancelled]);
    await shop.get(FailureStore).retry({ queue: 'payment.document.generate', itemId: String(ids[1]) });
    expect(await run('payment/document/generate')).toMatchObject({ processed: 1, permanentErrors: 0 });
  });

  it('that came before its order counts towards it only after a retry, and never beside the real one', async () => {
    const nextId = (await addOrder(shop.database)) + 1;
    const strays: number[] = [];
    for (const orderId of [nextId, nextId + 1]) strays.push((await pay(paymentFor(orderId))).body.id);
    const [bought, late] = [await addOrder(shop.database), await addOrder(shop.database)];
    const { body: real } = await pay(paymentFor(bought)).expect(201);
    expect(await run('payment/document/generate')).toMatchObject({ processed: 1, permanentErrors: 2 });
    expect(await statusOf(late)).toBe('unpaid');

    for (const id of strays)
      await shop.get(FailureStore).retry({ queue: 'payment.document.generate', itemId: String(id) });
    await run('payment/document/generate');
    expect(await invoicesOf({ orderId: bought })).toMatchObject([{ paymentId: real.id, total: TOTAL }]);
    expect([await statusOf(late), await invoicesOf({ orderId: late })]).toMatchObject([
      'paid',
      [{ paymentId: strays[1] }],
    ]);
  });

  it('that cannot have an invoice is reported once, though its job and the task both meet it', async () => {
    await runJobs();
    await shop.database.query('DELETE FROM cms_notifications');
    const { body: payment } = await pay(paymentFor(4041)).expect(201);
    await runJobs();
    await run('payment/document/generate');

    expect((await failureOf(payment.id)).error).toContain('order 4041, which does not exist');
    expect(await shop.database.query('SELECT id FROM cms_notifications')).toHaveLength(1);
  });
});

describe('catching up', () => {
  it('invoices an order that was paid with no payment, and not again when the payment turns up', async () => {
    const [orderId, unpaid] = [await addOrder(shop.database, 'paid'), await addOrder(shop.database)];
    await run('payment/document/catch-up');
    await pay(paymentFor(orderId)).expect(201);
    for (const task of ['payment/document/generate', 'payment/document/catch-up']) await run(task);

    expect(await invoicesOf({ orderId })).toMatchObject([{ total: TOTAL, taxDate: '2020-02-03' }]);
    expect(await invoicesOf({ orderId: unpaid })).toEqual([]);
  });

  it("takes no number while it waits for one of an order's payments, so a job that holds it cannot deadlock", async () => {
    const orderId = await addOrder(shop.database);
    await pay(paymentFor(orderId, { amount: '770' })).expect(201);
    const { body: second } = await pay(paymentFor(orderId, { amount: '1000' })).expect(201);
    const job = await createConnection(shop.database.url);
    onCleanup(() => job.destroy());
    await job.beginTransaction();
    await job.query('SELECT 1 FROM payment_payments WHERE id = ? FOR UPDATE', [second.id]);

    const catchingUp = run('payment/document/catch-up');
    const waiting =
      "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE '%`Payment`%UPDATE'";
    await waitFor(async () => (await shop.database.query(waiting)).length);
    await job.query('SELECT 1 FROM payment_invoice_counters FOR UPDATE NOWAIT');
    await job.rollback();

    expect(await catchingUp).toMatchObject({ processed: 1, failed: 0 });
    expect(await invoicesOf({ orderId })).toMatchObject([{ total: '770.00' }, { total: '1000.00' }]);
  });

  it('sets aside an order that differs from its lines, until a person mends and retries it', async () => {
    const orderId = await addOrder(shop.database, 'paid');
    await shop.database.query('UPDATE eshop_orders SET total = 5 WHERE id = ?', [orderId]);

    expect(await run('payment/document/catch-up')).toMatchObject({ permanentErrors: 1 });
    expect(await run('payment/document/generate')).toMatchObject({ permanentErrors: 0 });
    expect(await invoicesOf({ orderId })).toEqual([]);

    await shop.database.query('UPDATE eshop_orders SET total = ? WHERE id = ?', [TOTAL, orderId]);
    await shop.get(FailureStore).retry({ queue: 'payment.document.catch-up' });
    await run('payment/document/catch-up');
    expect(await invoicesOf({ orderId })).toMatchObject([{ total: TOTAL }]);
  });
});

describe('an invoice', () => {
  async function issued(email?: string) {
    const orderId = await addOrder(shop.database, 'unpaid', email);
    await pay(paymentFor(orderId)).expect(201);
    await runJobs();
    return (await invoicesOf({ orderId }))[0];
  }

  it('keeps its parties and lines when the supplier changes and the order goes', async () => {
    const invoice = await issued();
    await shop.admin
      .put('/admin/payment/supplier')
      .send({ ...SUPPLIER, name: 'Nový název' })
      .expect(200);
    await shop.database.query('DELETE FROM eshop_orders WHERE id = ?', [invoice.orderId]);

    expect(await invoicesOf({ orderId: invoice.orderId })).toEqual([invoice]);
    expect([invoice.supplier.name, (await issued()).supplier.name]).toEqual([SUPPLIER.name, 'Nový název']);
  });

  it('cannot be issued twice for a payment even by a caller that skips the check', async () => {
    const { paymentId, orderId, subject, customer, lines, taxDate } = await issued();
    const again = { source: { paymentId, orderId }, subject, customer, supplies: lines, taxDate };

    await expect(shop.get(InvoiceIssuer).issue(again)).rejects.toThrow('by_payment');
  });

  it('is mailed later after a 4xx answer, and left to a person after a 5xx', async () => {
    smtp.refusals.set('busy@example.com', 451).set('gone@example.com', 550);
    expect([await issued('busy@example.com'), await issued('gone@example.com')]).toMatchObject([
      { mailedAt: null },
      { mailedAt: null },
    ]);

    smtp.refusals.clear();
    smtp.received.length = 0;
    shop.orloj.advanceClock('10m');
    await runJobs();
    expect(smtp.received.flatMap(({ recipients }) => recipients)).toEqual(['busy@example.com']);
    expect(await notifications()).toContain('550 Not for this mailbox');
  });

  it('waits for days while the server refuses the sender, with one alarm a day for all', async () => {
    smtp.hooks['MAIL FROM'] = () => Promise.reject(Object.assign(new Error('Log in first'), { responseCode: 530 }));
    const orderIds = [(await issued()).orderId, (await issued()).orderId];
    for (let attempt = 0; attempt < 7; attempt++) {
      shop.orloj.advanceClock('6h');
      await runJobs();
    }
    expect((await notifications()).match(/Mail is waiting.*530 Log in first/g)).toHaveLength(2);

    delete smtp.hooks['MAIL FROM'];
    shop.orloj.advanceClock('3h');
    await runJobs();
    for (const orderId of orderIds)
      expect(await invoicesOf({ orderId })).toMatchObject([{ mailedAt: expect.any(String) }]);
  });

  it('is not mailed by a job that is cancelled while the server is slow', async () => {
    smtp.received.length = 0;
    smtp.hooks['RCPT TO'] = async () => {
      const [{ id }] = await shop.database.query(
        "SELECT id FROM cms_jobs WHERE type = 'payment.mail-invoice' ORDER BY id DESC",
      );
      await shop.get(JobQueueGroup).cancel(Number(id));
      await waitFor(() => smtp.connections.size === 0);
    };

    expect(await issued()).toMatchObject({ mailedAt: null });

    delete smtp.hooks['RCPT TO'];
    expect(smtp.received).toEqual([]);
  });

  it('starts a new series at the Czech new year', async () => {
    moveTo('2090-12-31T23:10:00Z');
    expect(await issued()).toMatchObject({ number: '2091-000001', issuedOn: '2091-01-01' });
  });
});

describe('a schedule', () => {
  const schedule = {
    customer: { name: 'Smyšlená čajovna', address: 'Zkušební 2', email: 'buyer@example.com' },
    lines: [{ name: 'Předplatné', unitPrice: '560', vatRate: 12 }],
    startsOn: '2091-01-31',
  };
  const create = (more = {}) => shop.admin.post('/admin/payment/schedules').send({ ...schedule, ...more });

  it('issues each period once, those missed in downtime too, until it ends', async () => {
    const { id: scheduleId } = (await create().expect(201)).body;
    const taxDatesAt = async (moment: string) => {
      moveTo(moment);
      await run('payment/schedule/run');
      await run('payment/schedule/run');
      return (await invoicesOf({ scheduleId })).map(({ taxDate }: any) => taxDate);
    };

    expect(await taxDatesAt('2091-01-30T22:50:00Z')).toEqual([]);
    expect(await taxDatesAt('2091-01-30T23:10:00Z')).toEqual(['2091-01-31']);
    expect(await taxDatesAt('2091-04-29T12:00:00Z')).toEqual(['2091-01-31', '2091-02-28', '2091-03-31']);
    expect((await invoicesOf({ scheduleId }))[1]).toMatchObject({
      subject: 'Období 28. 2. 2091 – 30. 3. 2091',
      issuedOn: '2091-04-29',
      dueOn: '2091-05-13',
      vatSubtotals: [{ base: '500.00', vat: '60.00' }],
    });

    await shop.admin.patch(`/admin/payment/schedules/${scheduleId}`).send({ endsOn: '2091-05-30' }).expect(200);
    expect((await taxDatesAt('2091-09-01T12:00:00Z')).slice(3)).toEqual(['2091-04-30']);
    expect((await shop.admin.get(`/admin/payment/schedules/${scheduleId}`)).body.nextOn).toBeNull();
  });

  it.each([
    [{ startsOn: '2019-01-31' }, 'startsOn'],
    [{ startsOn: '2091-02-30' }, 'startsOn'],
    [{ endsOn: '2091-01-01' }, 'endsOn'],
    [{ customer: undefined }, 'customer'],
    [{ customer: { ...schedule.customer, name: ' ' } }, 'name'],
    [{ lines: [] }, 'lines'],
    [{ lines: [[]] }, 'lines'],
    [{ lines: [{ name: 'a', unitPrice: '1', vatRate: 15 }] }, 'vatRate'],
    [{ lines: [{ name: 'a', unitPrice: '999999999999', quantity: 2, vatRate: 21 }] }, 'lines'],
  ])('is refused with %j', async (bad, field) => {
    expect(String((await create(bad).expect(400)).body.message)).toContain(field);
  });
});
