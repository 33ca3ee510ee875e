import { appendFileSync, closeSync, openSync, readdirSync, rmSync, statSync, utimesSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { CronLockManager } from '../../../src/core/index.js';
import { isAtRest } from '../../../src/modules/eshop/import/is-at-rest.js';
import { startBackend } from '../../support/backend.js';
import type { TestBackend } from '../../support/backend.js';
import { dropFile, parseFeed } from '../support.js';
import { workbook } from './support.js';

let shop: TestBackend;

beforeAll(async () => {
  shop = await startBackend({ env: { ESHOP_URL: 'https://shop.test', ESHOP_DELIVERY: 'PPL:89' } });
});

beforeEach(async () => {
  for (const table of [
    'orders',
    'product_images',
    'product_variants',
    'products',
    'imports',
    'import_sources',
    'feeds',
  ]) {
    await shop.database.query(`DELETE FROM eshop_${table}`);
  }
  rmSync(join(shop.dataDir, 'import'), { recursive: true, force: true });
});

const get = async (path: string) => (await shop.admin.get(`/admin/eshop/${path}`).expect(200)).body;
const post = (path: string, body?: object) => shop.admin.post(`/admin/eshop/${path}`).send(body);
const send = (path: string, content: string | Buffer) =>
  shop.admin.post(`/admin/eshop/${path}`).attach('file', Buffer.from(content), 'ceník.csv');
const upload = async (content: string | Buffer) => (await send('imports', content).expect(201)).body;
const run = () => shop.cron('eshop/product-import/run');
const filesIn = (folder: string) => readdirSync(join(shop.dataDir, 'import', folder));
const order = (sku: string) =>
  post('orders', {
    buyerName: 'Example Ltd',
    buyerAddress: '1 Sample Street',
    buyerEmail: 'a@example.com',
    lines: [{ sku }],
  });

async function feeds() {
  await post('feeds/generate', { force: true }).expect(200);
  const xml = async (name: string) => (await shop.http.get(`/feeds/${name}.xml`).buffer()).text;
  return { heureka: parseFeed(await xml('heureka')), google: parseFeed(await xml('google')) };
}

describe('an update', () => {
  it('needs only a code with a price or a stock, and cannot make a variant', async () => {
    await upload('sku,name,price,stock\nA,Mug,10,1\n');
    const prices = await upload('kód;cena\nA;259\nB;1\n');
    await upload(
      await workbook({
        Sklad: [
          ['Kód', 'Skladem'],
          ['A', 7],
        ],
      }),
    );

    expect(await get('products/A')).toMatchObject({ name: 'Mug', price: '259.00', stock: 7 });
    expect((await get(`imports/${prices.id}/problems`)).items).toMatchObject([
      { line: 3, reason: 'The file has no column for the name, and no variant has its SKU yet.' },
    ]);
  });

  it('in words takes a variant off sale and back, and never adds to a count', async () => {
    await upload('sku,name,price,stock\nfree,Mug,1,unlimited\ncounted,Mug,1,2\nblank,Mug,1,\nsome,Mug,1,ano\n');
    const stocks = async () => (await get('products')).items.map(({ stock }) => stock);
    expect(await stocks()).toEqual([null, 2, 0, 1]);

    await upload('sku,dostupnost\nfree,vyprodáno\ncounted,vyprodáno\n');
    await order('free').expect(409);
    await upload('sku,dostupnost\nfree,skladem\ncounted,skladem\n');
    expect(await stocks()).toEqual([null, 0, 0, 1]);
  });

  it('may hold a WooCommerce variation without its parent, which a new variant may not', async () => {
    await upload('sku,name,price,vat\nA,Tea,10,12\n');
    const { id } = await upload(
      'Type,SKU,Name,Regular price,Tax class,Parent\nvariation,A,Tea,20,parent,P\nvariation,B,Tea,20,parent,P\n',
    );

    expect((await get('products')).items).toMatchObject([{ price: '20.00', vatRate: 12 }]);
    expect((await get(`imports/${id}/problems`)).items[0].reason).toMatch(/^Its parent "P" is not in the file/);
  });

  it('follows a Shopify variant that gets a SKU, and then another', async () => {
    const file = (sku: string, price: number) =>
      `Handle,Title,Option1 Value,Variant SKU,Variant Price\nmug,Mug,S,${sku},${price}\nmug,,L,M-L,300\n`;
    await upload(file('', 199));
    const { id } = await get('products/mug%2FS');
    for (const sku of ['M-1', 'M-2']) expect(await upload(file(sku, 249))).toMatchObject({ created: 0, updated: 1 });
    expect((await get('products')).items).toMatchObject([{ id, sku: 'M-2', price: '249.00' }, { sku: 'M-L' }]);

    await upload('Handle,Title,Variant SKU,Variant Price\ncup,Cup,,1\n');
    expect(await upload('Handle,Title,Variant SKU,Variant Price\ncup,Cup,C-1,2\n')).toMatchObject({ updated: 1 });
  });
});

describe('a source', () => {
  const file = Buffer.from('Artikl;N\xe1zev;Prodej\nA;\x8elut\xfd \xe8aj;4\n', 'latin1');

  it('is named once, for the files in its folder and for uploads', async () => {
    await post('import-sources', { name: 'tea', encoding: 'windows-1250', columns: { Artikl: 'sku' } }).expect(201);
    await post('import-sources', { name: 'tea', currency: 'EUR', exchangeRate: '28', columns: { Prodej: 'price' } });
    dropFile(shop.dataDir, 'tea/list.csv', file);

    expect((await run()).body.files).toMatchObject([{ source: 'tea', created: 1 }]);
    expect(await get('products/A')).toMatchObject({ name: 'Žlutý čaj', price: '112.00' });
    expect((await send('imports?source=tea', file).expect(201)).body).toMatchObject({ unchanged: 1 });
    expect((await send('imports', file).expect(422)).body.message).toMatch(/not UTF-8/);

    expect((await post('import-sources', { name: 'tea', currency: 'USD', encoding: null })).body).toEqual({
      name: 'tea',
      currency: 'USD',
      columns: { Artikl: 'sku', Prodej: 'price' },
    });
    await shop.admin.delete('/admin/eshop/import-sources/tea').expect(204);
    expect(await get('import-sources')).toEqual([{ name: 'default' }]);
  });

  it('is refused with a setting that could not work', async () => {
    const bad = [
      { name: 'done' },
      { name: '../up' },
      { encoding: 'kamenicky' },
      { columns: { A: 'cost' } },
      { exchangeRate: '0' },
    ];
    for (const input of bad) await post('import-sources', { name: 'tea', ...input }).expect(400);
    await post('import-sources', { name: 'tea', exchangeRate: '25' }).expect(422);
  });
});

describe('an upload', () => {
  it('shows in a dry run what it would change, and changes nothing', async () => {
    await upload('sku,name,price,stock\nA,Mug,10,5\nB,Cup,5,5\n');
    await order('A').expect(201);
    const before = await get('products');
    const file = 'sku,name,price,stock,colour\nA,Mug,12,3,red\nB,Cup,5,5,\nC,Pot,7,1,\nC,Pot,8,1,\n';

    const { body } = await send('imports/dry-run', file).expect(200);

    const counts = { created: 1, updated: 1, unchanged: 1, rejected: 1, ignoredColumns: ['colour'] };
    expect(body).toMatchObject({ ...counts, file: 'ceník.csv', problems: [{ line: 5 }] });
    expect(body.changes).toEqual([
      {
        line: 2,
        sku: 'A',
        action: 'updated',
        fields: { price: { from: '10.00', to: '12.00' }, stock: { from: 4, to: 2 } },
      },
      { line: 4, sku: 'C', action: 'created', fields: expect.objectContaining({ price: { to: '7.00' } }) },
    ]);
    expect([await get('products'), (await get('imports')).total, filesIn('.uploads')]).toEqual([before, 1, []]);
    expect(await upload(file)).toMatchObject(counts);
  });

  it('waits for the next run while another import is under way', async () => {
    const file = 'sku,name,price\nA,Mug,10';
    await shop
      .get(CronLockManager)
      .withLock('cron.eshop.productimport.run', async () => send('imports', file).expect(202));
    expect((await run()).body).toMatchObject({ created: 1 });
  });

  it('is refused, and leaves no file, when it is not sent as it must be', async () => {
    const file = 'sku,name,price\nA,Mug,10\n';
    await post('imports').expect(400);
    await send('imports?dryRun=true', file).expect(400);
    await send('imports', file).field('source', 'tea').expect(400);
    await send('imports?source=unknown', file).expect(404);
    expect([(await get('products')).total, filesIn('.uploads')]).toEqual([0, []]);
  });
});

it.each([
  ['is broken', 'sku,name,price\nA,"Mug', /never closed/],
  ['has only rejected records', 'sku,name,price\nA,Mug,5 EUR\n', /Every record was rejected, 1 in all. Line 2: .* EUR/],
  ['holds no products', '<SHOP></SHOP>', /holds no products/],
])('tells once of a file that %s', async (_name, content, cause) => {
  await shop.database.query('DELETE FROM cms_notifications');
  await send('imports/dry-run', content).expect(422);
  dropFile(shop.dataDir, 'list.csv', content);

  await run().expect(422);
  await run().expect(200);

  expect(await shop.database.query("SELECT message FROM cms_notifications WHERE type = 'ESHOP_IMPORT_FAILED'")).toEqual(
    [{ message: expect.stringMatching(cause) }],
  );
});

describe('a file whose writer stalls', () => {
  it('is waited for longer if it stops in the middle of a line', async () => {
    const verdicts = [];
    for (const end of ['18\n', '18']) {
      const path = dropFile(shop.dataDir, 'list.csv', `sku;price\nA;${end}`, 5);
      const stats = statSync(path);
      const goOn = setTimeout(() => appendFileSync(path, '90\n'), 500);
      verdicts.push(await isAtRest(path, stats));
      clearTimeout(goOn);
    }
    expect(verdicts).toEqual([true, false]);
  });

  it('is read again when it grows after its import', async () => {
    const writer = openSync(dropFile(shop.dataDir, 'list.csv', 'sku;name;price\nA;Pot;18'), 'a');
    await run().expect(200);
    writeSync(writer, '90\nB;Cup;5\n');
    closeSync(writer);
    utimesSync(join(shop.dataDir, 'import', 'done', filesIn('done')[0]), 0, 0);

    expect((await run()).body).toMatchObject({ created: 1, updated: 1 });
    expect((await get('products/A')).price).toBe('1890.00');
    expect((await run()).body.files).toEqual([]);
  });
});

describe('the feeds', () => {
  const item = (id: string, more: string) =>
    `<SHOPITEM><ITEM_ID>${id}</ITEM_ID><PRODUCTNAME>Mug</PRODUCTNAME><PRICE_VAT>121</PRICE_VAT><IMGURL>/a.jpg</IMGURL>
     <CATEGORYTEXT>Heureka.cz | Dům</CATEGORYTEXT>${more}</SHOPITEM>`;
  const delivery = (carrier: string) =>
    `<DELIVERY><DELIVERY_ID>${carrier}</DELIVERY_ID><DELIVERY_PRICE>890</DELIVERY_PRICE></DELIVERY>`;

  it("keep an item's own terms", async () => {
    const terms = `<IMGURL_ALTERNATIVE>/b.jpg</IMGURL_ALTERNATIVE><ITEM_TYPE>bazaar</ITEM_TYPE><HEUREKA_CPC>2,50</HEUREKA_CPC>
      <DELIVERY_DATE>45</DELIVERY_DATE>${delivery('TOPTRANS')}${delivery('PIGEON')}`;
    await upload(`<SHOP>${item('A', terms)}</SHOP>`);
    expect(await upload(`<SHOP>${item('A', terms)}</SHOP>`)).toMatchObject({ unchanged: 1 });

    expect(await feeds()).toMatchObject({
      heureka: [
        {
          CATEGORYTEXT: 'Heureka.cz | Dům',
          IMGURL_ALTERNATIVE: 'https://shop.test/b.jpg',
          ITEM_TYPE: 'bazaar',
          HEUREKA_CPC: '2.50',
          DELIVERY_DATE: '45',
          DELIVERY_ID: 'TOPTRANS',
          DELIVERY_PRICE: '890.00',
        },
      ],
      google: [
        {
          'g:product_type': 'Dům',
          'g:additional_image_link': 'https://shop.test/b.jpg',
          'g:condition': 'used',
          'g:availability': 'backorder',
          'g:identifier_exists': 'no',
        },
      ],
    });
  });

  it('advertise nothing as in stock that is not', async () => {
    const dated = (date: string) => item(`D${date.replace(/\D/g, '')}`, `<DELIVERY_DATE>${date}</DELIVERY_DATE>`);
    await upload(`<SHOP>${['-1', '15.03.2099', '1000'].map(dated).join('')}${item('P', delivery('PIGEON'))}</SHOP>`);

    const { heureka, google } = await feeds();

    expect(heureka).toMatchObject([{ DELIVERY_DATE: '2099-03-15' }]);
    expect(google).toMatchObject([
      { 'g:availability': 'preorder', 'g:availability_date': '2099-03-15T00:00Z' },
      { 'g:availability': 'backorder' },
      { 'g:id': 'P' },
    ]);
    await order('D1').expect(422);
  });

  it('use an uploaded image where a variant has no other', async () => {
    await upload('sku,name,price,category\nA,Mug,1,Home\n');
    const digest = 'a'.repeat(64);
    await shop.database.query(
      'INSERT INTO eshop_product_images (product_id, digest, width, height, has_variants) SELECT id, ?, 1, 1, TRUE FROM eshop_products',
      [digest],
    );
    expect((await feeds()).heureka).toMatchObject([{ IMGURL: `https://shop.test/images/${digest}/large.webp` }]);
  });
});

it('sells at a sale price only between its dates, with no further import', async () => {
  const day = (offset: number) => new Date(Date.now() + offset * 86_400_000).toISOString().slice(0, 10);
  await upload(`sku,name,price,sale price,sale from,sale until,image\nA,Mug,121,99,${day(2)},${day(3)},/a.jpg\n`);
  const prices = async () => [
    (await get('products/A')).price,
    (await order('A')).body.total,
    (await feeds()).google[0]['g:price'].replace(' CZK', ''),
  ];

  for (const price of ['121.00', '99.00', '121.00']) {
    expect(await prices()).toEqual([price, price, price]);
    shop.orloj.advanceClock('54h');
  }
});
