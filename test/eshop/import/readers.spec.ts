import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { MAX_RECORD_CHARACTERS } from '../../../src/modules/eshop/import/import-limits.js';
import { parseAmount } from '../../../src/modules/eshop/import/interpret/numbers.js';
import { createTempDir } from '../../support/cleanup.js';
import { read, refusal, rejections, variants } from './support.js';

const priceOf = async (text: string) => (await variants(`sku;price\nA;${text}\n`)).map((it) => it.price ?? it)[0];

describe('a price', () => {
  it('comes from the column with VAT when a file has one without it too', async () => {
    expect(await variants('Kód;Název;Cena;Cena s DPH\nA;Hrnek;100;121\n')).toMatchObject([{ price: '121.00' }]);
  });

  it.each([
    '1299.9',
    '1299,90',
    '1 299,90',
    '1.299,90',
    '1,299.90',
    "1'299.90",
    '1 299,90 Kč',
    'CZK 1299.90',
    '1299.8999999',
    '1.29990E+03',
  ])('reads %p as 1299.90', async (text) => expect(await priceOf(text)).toBe('1299.90'));

  it.each([
    ['1 299,-', '1299.00'],
    ['1.299,- Kč', '1299.00'],
    ['1,299,000', '1299000.00'],
    ['0,125', '0.13'],
  ])('reads %p as %s', async (text, price) => expect(await priceOf(text)).toBe(price));

  it.each([
    ['1.299', /ambiguous: it could mean 1299 or 1.299/],
    ['12,500', /ambiguous/],
    ['12 99', /not a plain number/],
    ['1.299.90', /not a plain number/],
    ['1.30E+02', /may have lost digits/],
    ['Kč', /not a plain number/],
    ['12 EUR', /is in EUR/],
    ['$12', /is in USD/],
    ['-5', /negative/],
    ['1000000000000', /over the limit/],
  ])('refuses %p', async (text, message) => expect(await priceOf(text)).toMatch(message));

  it('reads any amount back from any way of grouping it', () => {
    const styles = fc.constantFrom([' ', ','], [' ', '.'], ['.', ','], [',', '.'], ['', ','], ['', '.']);
    const property = fc.property(fc.nat(), fc.nat(99), styles, (crowns, hellers, [group, point]) => {
      const fraction = String(hellers).padStart(2, '0');
      const text = crowns.toLocaleString('en').replaceAll(',', group) + point + fraction;
      expect(parseAmount(text).value.toFixed(2)).toBe(`${crowns}.${fraction}`);
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('a plain CSV', () => {
  const clean = 'sku,name,price,stock\nA-1,Žlutý kůň,1299.90,5\nA-2,"Hrnek, bílý",89.50,0\n';
  const expected = [
    { sku: 'A-1', name: 'Žlutý kůň', price: '1299.90', stock: 5 },
    { sku: 'A-2', name: 'Hrnek, bílý', price: '89.50', stock: 0 },
  ];

  it.each(
    Object.entries({
      clean,
      'as a Czech spreadsheet saves it':
        '\uFEFFCeník "jaro;;;\r\n;;;\r\n SKU ;Name;PRICE;Stock\r\n\r\nA-1;Žlutý kůň;1\u00a0299,90;5\r\n;;;\r\nA-2;Hrnek, bílý;89,5;0',
      'with Czech headings in another order':
        'Cena\tNázev\tKód\tSklad\r1299,90\tŽlutý kůň\tA-1\t5 ks\r89,5\tHrnek, bílý\tA-2\t0\r',
      'in UTF-16 with its mark': Buffer.from(`\uFEFF${clean}`, 'utf16le'),
      'with decomposed letters': clean.normalize('NFD'),
      'with control characters': clean.replace('Žlutý', 'Žlu\0\x07tý'),
      'with a repeat of its header': clean.replace('A-2', 'sku,name,price,stock\nA-2'),
      'with spaces after its commas':
        'sku, name, price, stock\nA-1, Žlutý kůň, 1299.90, 5\nA-2, "Hrnek, bílý" , 89.50, 0\n',
    }),
  )('gives the same products %s', async (_name, content) => {
    expect(await variants(content)).toEqual(expected);
  });

  it('keeps a quote inside an unquoted name, and the zeros before a SKU', async () => {
    expect(await variants(`sku,name,price\n'007,24" screen,10\n008,"Big" box,10`)).toMatchObject([
      { sku: '007', name: '24" screen' },
      { sku: '008', name: '"Big" box' },
    ]);
  });

  it('rejects each bad row with its line and cause', async () => {
    const rows = [
      'Price list',
      'sku,name,price,vat,description',
      'A,Good,10,12 %,"""Two""\r\nlines"',
      'B,Split,1299,90,21,text',
      'C,Split,1299,12,,',
      ',Nameless,10,,',
      'D,Free,-10,,',
      'E,Vague,1.299,,',
      'F,Old rate,10,15,',
      '8.59E+12,Mangled,10,,',
      'G,Cut,12',
    ];
    expect(await rejections(rows.join('\r\n'))).toEqual([
      expect.stringMatching(/^5: It has 6 cells, and the header 5/),
      expect.stringMatching(/^6: It has 6 cells/),
      '7: It has no SKU.',
      '8: The price "-10" is negative.',
      expect.stringMatching(/^9: The price "1.299" is ambiguous/),
      '10: The VAT rate "15" is none of 21, 12, 0 per cent.',
      expect.stringMatching(/^11: The SKU "8.59E\+12" has lost digits/),
      expect.stringMatching(/^12: The file ends before this row/),
    ]);
  });

  it('ignores a bad optional value with a warning, and clears a blank one', async () => {
    const [{ variant, warnings }] = await read('sku,name,price,ean,brand\nA,Mug,10,3.65275E+11,\n');
    expect(variant).toEqual({ sku: 'A', name: 'Mug', price: '10.00', brand: null });
    expect(warnings).toEqual([expect.stringMatching(/lost digits/)]);
  });

  it.each([
    ['in Windows-1250', Buffer.from('sku,name,price\nA,k\xf9\xf2,10\n', 'latin1'), /not UTF-8 text.*CSV UTF-8/],
    ['in UTF-16 with no mark', Buffer.from('sku,name,price\nA,B,10\n', 'utf16le'), /not UTF-8 text/],
    ['that is empty', '\n', /is empty/],
    ['with no price column', 'sku,name\nA,B\n', /no column for the price or the stock/],
    [
      'with two price columns',
      'sku,name,price,Price\nA,B,1,2\n',
      /"price" and "Price" could both be the price.*Remove or rename/,
    ],
    ['cut off inside quotes', 'sku,name,price\nA,B,1\nC,"D', /^Line 3: a quote is never closed/],
    [
      'whose stray quote would swallow rows',
      'sku,name,price\nA,"B,1\nC,D,2\nE,"F",3\n',
      /^Line 2: a quote is never closed/,
    ],
    [
      'with an endless row',
      `sku,name,price\n${','.repeat(MAX_RECORD_CHARACTERS * 1.2)}`,
      /^Line 2: .* longer than the limit/,
    ],
  ])('refuses a file %s', async (_name, content, message) => {
    expect(await refusal(content)).toMatch(message);
  });
});

describe('a Shopify CSV', () => {
  const rows = [
    'shirt,Shirt,"<h1>Soft</h1>\n<p>Cotton &amp; linen</p>",Acme,Clothes > Tops,active,Colour,Green,SH-G,250,shopify,3,https://img.test/a.jpg',
    'shirt,,,,,,,,,,,,https://img.test/b.jpg',
    'hat,Hat,,Acme,,draft,Title,Default Title,,99.5,,0,',
    'shirt,,,,,,,Blue,,260,shopify,0,https://img.test/c.jpg',
    'stray,,,,,,,Red,ST-R,10,,,',
  ];

  it.each([
    'Handle,Title,Body (HTML),Vendor,Product Category,Status,Option1 Name,Option1 Value,Variant SKU,Variant Price,Variant Inventory Tracker,Variant Inventory Qty,Image Src',
    'URL handle,Title,Description,Vendor,Product category,Status,Option1 name,Option1 value,SKU,Price,Inventory tracker,Inventory quantity,Product image URL',
  ])('joins the rows of a handle into variants, under either generation of headings (%#)', async (header) => {
    const shirt = {
      productCode: 'shirt',
      productName: 'Shirt',
      description: 'Soft\n\nCotton & linen',
      brand: 'Acme',
      category: 'Clothes | Tops',
      imageUrl: 'https://img.test/a.jpg',
      published: true,
    };
    expect(await variants(`${header}\n${rows.join('\n')}\n`)).toEqual([
      {
        ...shirt,
        sku: 'SH-G',
        name: 'Shirt - Green',
        price: '250.00',
        stock: 3,
        params: [{ name: 'Colour', value: 'Green' }],
      },
      expect.objectContaining({ sku: 'hat', name: 'Hat', price: '99.50', stock: null, published: false, params: null }),
      {
        ...shirt,
        sku: 'shirt/Blue',
        name: 'Shirt - Blue',
        price: '260.00',
        stock: 0,
        params: [{ name: 'Colour', value: 'Blue' }],
      },
      'No row shortly above it gives "stray" a title.',
    ]);
  });
});

it('keeps a description within bounds, however it is nested and however long', async () => {
  const nested = `${'<blockquote><ul><li>'.repeat(20)}one<li>two`;
  const [short, long] = await read(`Handle,Title,Price,Body (HTML)\na,A,1,${nested}\nb,B,1,${'x'.repeat(60_000)}\n`);
  expect(short.variant.description).toBe('one\ntwo');
  expect([long.variant.description.length, long.warnings]).toEqual([50_000, [expect.stringMatching(/was cut/)]]);
});

describe('a Heureka XML', () => {
  const item = (name: string, more = '') =>
    `<SHOPITEM><ITEM_ID>007</ITEM_ID><PRODUCTNAME>${name}</PRODUCTNAME><PRICE_VAT>9,5</PRICE_VAT>${more}</SHOPITEM>`;
  const shop = (items: string, encoding = 'utf-8') =>
    `<?xml version="1.0" encoding="${encoding}"?>\r\n<SHOP>\r\n${items}\r\n</SHOP>`;

  it('reads what real feeds hold', async () => {
    const more = `<EAN> 0123 </EAN><DELIVERY_DATE>0</DELIVERY_DATE><ITEMGROUP_ID>g</ITEMGROUP_ID><VAT>12%</VAT>
      <GIFT><ITEM_ID>other</ITEM_ID></GIFT><DESCRIPTION>Very <b>soft</b><![CDATA[ <3]]></DESCRIPTION>
      <PARAM><PARAM_NAME>Size</PARAM_NAME><VAL> M </VAL></PARAM><CATEGORYTEXT>A|B</CATEGORYTEXT>`;
    expect(await variants(`\uFEFF\n${shop(item('\r\n Tom \x01&amp;&#2; Jerry ', more))}`)).toMatchObject([
      {
        sku: '007',
        name: 'Tom & Jerry',
        price: '9.50',
        vatRate: 12,
        ean: '0123',
        deliveryDate: '0',
        productCode: 'g',
        category: 'A | B',
        description: expect.stringMatching(/^Very +soft <3$/),
        imageUrl: null,
        params: [{ name: 'Size', value: 'M' }],
      },
    ]);
  });

  it.each([
    ['windows-1250', Buffer.from(shop(item('\x8a\xedp'), 'windows-1250'), 'latin1')],
    ['windows-1252', Buffer.from(shop(item('\x8a\xedp'), 'windows-1252'), 'latin1')],
    ['ISO-8859-2', Buffer.from(shop(item('\xa9\xedp'), 'ISO-8859-2'), 'latin1')],
    ['UTF-16', Buffer.from(`\uFEFF${shop(item('Šíp'), 'UTF-16')}`, 'utf16le').swap16()],
  ])('reads %s when the file declares it', async (_encoding, content) => {
    expect(await variants(content)).toMatchObject([{ name: 'Šíp' }]);
  });

  it('keeps letters whole across the chunks of a long file', async () => {
    const names = (await variants(shop(item('ř😀'.repeat(100)).repeat(500)))).map(({ name }) => name);
    expect(names).toEqual(Array(500).fill('ř😀'.repeat(100)));
  });

  it('rejects an item with a bad price or two, with its line', async () => {
    const items = `${item('A').replace('9,5', '-1')}\r\n${item('B', '<PRICE_VAT>1</PRICE_VAT>')}`;
    expect(await rejections(shop(items))).toEqual([
      '3: The price "-1" is negative.',
      '4: It has two different PRICE_VATs.',
    ]);
  });

  it('expands no entity, external or internal', async () => {
    const outside = join(createTempDir(), 'outside.txt');
    writeFileSync(outside, 'outside');
    for (const entity of [`SYSTEM "file://${outside}"`, '"inside"']) {
      const content = `<!DOCTYPE SHOP [<!ENTITY x ${entity}>]><SHOP>${item('&x;')}</SHOP>`;
      expect(await refusal(content)).toMatch(/undefined entity/);
    }
  });

  it.each([
    ['that is cut off', shop(item('A')).slice(0, -9), /^Line 3: the XML is cut off/],
    [
      'that is an error page',
      '<!DOCTYPE html><html><body>502</body></html>',
      /starts with <SHOP>, and this one with <HTML>/,
    ],
    ['in another encoding than it declares', Buffer.from(shop(item('\x8a\xedp')), 'latin1'), /not UTF-8 text/],
    ['in an unknown encoding', shop(item('A'), 'kamenicky'), /unknown encoding, "kamenicky"/],
    ['with an endless item', shop(item('x'.repeat(MAX_RECORD_CHARACTERS * 1.2))), /^Line 3: .* longer than the limit/],
  ])('refuses a file %s', async (_name, content, message) => {
    expect(await refusal(content)).toMatch(message);
  });
});
