import { MAX_UNPACKED_BYTES } from '../../../src/modules/eshop/import/import-limits.js';
import { readFile, refusal, variants, workbook } from './support.js';

const HEADER = ['Kód', 'Název', 'Cena'];
const MUG = [HEADER, ['A', 'Hrnek', 121]];

it('reads cells as their formats show them', async () => {
  const content = await workbook({
    Ceník: [
      ['Jarní ceník'],
      [],
      [...HEADER, 'DPH', 'EAN', 'Datum dodání', 'Sklad'],
      [
        [7, '000'],
        'Čaj &amp; med',
        [1299.8999999999999, '#,##0.00\\ "Kč"'],
        [0.12, '0%'],
        2000000000015,
        [46461, 'd/m/yyyy'],
      ],
      [
        1.125,
        { attributes: 't="inlineStr"', xml: '<is><r><t>Hr</t></r><r><t>nek</t></r><rPh><t>x</t></rPh></is>' },
        1.299,
      ],
      ['F', 'Sum', { attributes: '', xml: '<f>100*1.21</f><v>121</v>' }, null, null, null, 0],
      ['E', 'Euro', [5, '[$€-407]\\ 0.00']],
      ['N', 'Error', { attributes: 't="e"', xml: '<v>#N/A</v>' }],
      ['U', 'Unsaved', { attributes: '', xml: '<f>1+1</f><v/>' }],
      [1.2e17, 'Long', 1],
    ],
  });
  expect(await variants(content)).toMatchObject([
    { sku: '007', name: 'Čaj & med', price: '1299.90', vatRate: 12, ean: '2000000000015', deliveryDate: '2027-03-15' },
    { sku: '1.125', name: 'Hrnek', price: '1.30' },
    { price: '121.00', stock: 0 },
    expect.stringMatching(/is in EUR/),
    expect.stringMatching(/"#N\/A" is not a plain number/),
    expect.stringMatching(/"#NOT_CALCULATED"/),
    expect.stringMatching(/lost digits/),
  ]);
});

it('finds texts that have gone to disk', async () => {
  const names = Array.from({ length: 40 }, (_, n) => `Hrnek č. ${n}`);
  const rows = names.map((name, n) => [n, name, 1, 'ř'.repeat(20_000)]);
  const read = await variants(await workbook({ List: [[...HEADER, 'Popis'], ...rows] }));
  expect(read.map(({ name }) => name)).toEqual(names);
});

it('reads the only visible sheet with products, or the one that is named', async () => {
  const { records, ignored, format } = await readFile(await workbook({ Info: [['Vítejte']], '.Old': MUG, Now: MUG }));
  expect([records.length, ignored, format]).toEqual([1, ['(sheet "Info")', '(sheet ".Old")'], 'plain-xlsx']);

  const two = await workbook({ Retail: MUG, Trade: [HEADER, ['A', 'Hrnek', 80]] });
  expect(await refusal(two)).toMatch(/"Retail", "Trade" all hold products.*"sheet":"Retail"/);
  expect(await variants(two, { sheet: 'Trade' })).toMatchObject([{ price: '80.00' }]);
  expect(await refusal(two, { sheet: 'Other' })).toMatch('no sheet "Other"');
});

it('refuses what is not a whole workbook', async () => {
  const whole = await workbook({ List: MUG });
  expect(await refusal(whole.subarray(0, -40))).toMatch(/cut off or damaged/);
  expect(await refusal(Buffer.from('d0cf11e0a1b11ae1', 'hex'))).toMatch(/old .xls workbook, or has a password/);
  expect(await refusal(await workbook({}))).toMatch(/has no sheet/);
  expect(await refusal(await workbook({ List: MUG }, { 'xl/sheet0.xml': '<worksheet><sheetData>' }))).toMatch(
    /cut off/,
  );
});

it('refuses a workbook that unpacks past the limit, whether it says so or not', async () => {
  const content = await workbook({ List: MUG });
  const sizeOfSheet = content.indexOf('PK\x01\x02') + 24;

  content.writeUInt32LE(MAX_UNPACKED_BYTES, sizeOfSheet);
  expect(await refusal(content)).toMatch(`the limit is ${MAX_UNPACKED_BYTES}`);
  content.writeUInt32LE(10, sizeOfSheet);
  expect(await refusal(content)).toMatch(/damaged: too many bytes/);
});
