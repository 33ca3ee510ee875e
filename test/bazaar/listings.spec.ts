import { FailureStore } from '../../src/core/batches/failure.store.js';
import { CountSellerAdverts } from '../../src/modules/bazaar/seller/count-seller-adverts.job.js';
import { startBackend, type TestBackend } from '../support/backend.js';
import { waitFor } from '../support/index.js';
import { startSmtpServer } from '../support/mail.js';

let backend: TestBackend;
let smtp: Awaited<ReturnType<typeof startSmtpServer>>;

const create = async (kind: string, fields: object) =>
  (await backend.admin.post(`/admin/bazaar/${kind}`).send(fields).expect(201)).body.id as number;
const change = (kind: string, id: number, fields: object) =>
  backend.admin.patch(`/admin/bazaar/${kind}/${id}`).send(fields).expect(200);
const newSeller = (email = 'seller@example.com') => create('sellers', { name: 'Example Antiques', email });
const newAdvert = (fields: object) => create('adverts', { title: 'Clock', amount: '1', currency: 'CZK', ...fields });
const inDays = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString();

beforeAll(async () => {
  smtp = await startSmtpServer();
  backend = await startBackend({ env: { SMTP_URL: smtp.url, BAZAAR_BATCH_SIZE: '2', TIME_ZONE: 'Europe/Prague' } });
});

beforeEach(() => void smtp.received.splice(0));

describe("a seller's advert count", () => {
  const countOf = async (id: number) => (await backend.admin.get(`/admin/bazaar/sellers/${id}`)).body.advertCount;

  it('follows adverts that are created at once, moved and deleted, with no job', async () => {
    const [first, second] = [await newSeller(), await newSeller()];

    const adverts = await Promise.all(Array.from({ length: 12 }, () => newAdvert({ sellerId: first })));
    await waitFor(async () => (await countOf(first)) === 12);

    await change('adverts', adverts[0]!, { sellerId: second });
    await change('adverts', adverts[1]!, { sellerId: null });
    await backend.admin.delete(`/admin/bazaar/adverts/${adverts[2]}`).expect(204);
    await waitFor(async () => (await countOf(first)) === 9 && (await countOf(second)) === 1);
  });

  it('is made up by a job when the deferred update fails, which the client never sees', async () => {
    const sellerId = await newSeller();
    await backend.database.query(
      "CREATE TRIGGER stuck BEFORE UPDATE ON bazaar_sellers FOR EACH ROW SIGNAL SQLSTATE '45000'",
    );

    await newAdvert({ sellerId });
    expect(await backend.orloj.pushed(CountSellerAdverts)).toEqual([{ sellerId }]);
    expect(await countOf(sellerId)).toBe(0);

    await backend.database.query('DROP TRIGGER stuck');
    await backend.orloj.drain();
    expect(await countOf(sellerId)).toBe(1);
  });
});

describe.each([
  [
    'advert',
    'adverts',
    async (email: string, expiresAt: string) => newAdvert({ sellerId: await newSeller(email), expiresAt }),
  ],
  [
    'company',
    'companies',
    (email: string, expiresAt: string) => create('companies', { name: 'Clock', email, expiresAt }),
  ],
])('%s/notify-expiring', (task, kind, list) => {
  const run = async () => (await backend.cron(`bazaar/${task}/notify-expiring`).expect(200)).body;
  const recipients = () => smtp.received.flatMap(({ recipients }) => recipients).sort();

  it('sends one mail for each expiry date, and a new one after a renewal', async () => {
    const id = await list('soon@example.com', inDays(1));
    await list('later@example.com', inDays(20));
    await list('ended@example.com', inDays(-1));
    await newAdvert({ expiresAt: inDays(1) });

    expect([(await run()).processed, (await run()).processed]).toEqual([1, 0]);
    await change(kind, id, { expiresAt: inDays(2) });
    expect([(await run()).processed, (await run()).processed]).toEqual([1, 0]);

    expect(recipients()).toEqual(['soon@example.com', 'soon@example.com']);
    expect(smtp.received[0]!.text).toMatch(/Clock.* skončí \d+\. \p{L}+ \d{4}, \d+:\d\d \(SEL?Č\)/u);
    expect(smtp.received[0]!.messageId).not.toBe(smtp.received[1]!.messageId);
  });

  it('mails the others past a refusal, retries a 4xx later, and a 5xx only when a person asks', async () => {
    smtp.refusals.set('full@example.com', 452).set('gone@example.com', 550);
    await list('full@example.com', inDays(1));
    const goneId = await list('gone@example.com', inDays(1));
    await list('fine@example.com', inDays(1));

    expect(await run()).toMatchObject({ processed: 1, failed: 1, permanentErrors: 1 });
    smtp.refusals.clear();
    backend.orloj.advanceClock('2m');
    await run();
    expect(recipients()).toEqual(['fine@example.com', 'full@example.com']);

    await backend.get(FailureStore).retry({ queue: `bazaar.${task}.notify-expiring`, itemId: String(goneId) });
    await run();
    expect(recipients()).toEqual(['fine@example.com', 'full@example.com', 'gone@example.com']);
  });
});

it('skips the rate update while BAZAAR_RATES_URL is unset', async () => {
  await backend.cron('bazaar/rate/update').expect(200, { status: 'skipped', reason: 'rates_url_not_set' });
});
