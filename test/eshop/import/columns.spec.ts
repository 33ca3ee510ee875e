import { read, readFile, refusal, variants } from './support.js';

/** One product under `sku;name` and the given headings. */
const file = (headings: string, cells: string) => `sku;name;${headings}\nA;Mug;${cells}\n`;

describe('a price', () => {
  it.each([
    ['Cena;DPH;Cena vč. DPH', '100,00;12;112,00', { price: '112.00', vatRate: 12 }],
    ['Cena;Cena s DPH (Kč)', '100;121', { price: '121.00' }],
    ['Price excl. VAT;Price incl. VAT', '100;112', { price: '112.00', vatRate: 12 }],
    ['Cena bez DPH;Cena', '82,64;100', { price: '100.00', vatRate: 21 }],
    ['Cena bez DPH;Sazba DPH', '82,64;21 %', { price: '99.99' }],
    ['"Prodejní cena\nv Kč za ks";Nákupní cena;Doporučená cena', '121;50;150', { price: '121.00' }],
    ['Cena EUR;Cena CZK', '5;121', { price: '121.00' }],
    ['Cena s DPH;Množství;Sazba', '399;0;0 %', { price: '399.00', stock: 0, vatRate: 0 }],
    ['Cena;Akční cena', '121;0', { price: '121.00', sale: null }],
    [
      'Běžná cena;Akční cena;Akce od;Akce do',
      '121;99;1.3.2027;31. 3. 2027',
      {
        price: '121.00',
        sale: { price: '99.00', from: '2027-02-28T23:00:00.000Z', until: '2027-03-31T21:59:59.999Z' },
      },
    ],
  ])('is read from %p', async (headings, cells, expected) => {
    expect(await variants(file(headings, cells))).toMatchObject([expected]);
  });

  it.each([
    ['Cena bez DPH', '100', /without VAT, and it has no VAT rate.*"vatRate":21/],
    ['Price (€)', '5', /is in EUR, and the shop sells in CZK/],
    ['Cena;Měna', '5;EUR', /is in EUR/],
    ['Cena;Měna', '5 Kč;EUR', /not in its row's currency/],
    ['Cena;Akční cena;Akce do', '121;99;03/04/2027', /day and month could be swapped/],
  ])('rejects a record under %p', async (headings, cells, reason) => {
    expect(await variants(file(headings, cells))).toEqual([expect.stringMatching(reason)]);
  });

  it("follows its source's currency, VAT rate and decimal separator, unless the file says otherwise", async () => {
    const source = { currency: 'EUR', exchangeRate: '25.20', vatRate: 12, decimalSeparator: ',' as const };
    const rows = 'sku,net price,vat\nA,10,\nB,1.000,0\nC,100 Kč,21\nD,$1,\n';
    expect(await variants(rows, source)).toMatchObject([
      { price: '282.24', vatRate: 12 },
      { price: '25200.00' },
      { price: '121.00' },
      expect.stringMatching(/is in USD/),
    ]);
  });

  it('that a comma has split is rejected, though its row has as many cells as the header', async () => {
    expect(
      await variants('sku,name,price,stock,brand\nA,Mug,249,90,5\nB,Cup,249,90,Acme\nC,Pot,1,299.50,5\n'),
    ).toMatchObject([
      expect.stringMatching(/split the price 249,90 .* column "brand"/),
      { price: '249.00', stock: 90 },
      expect.stringMatching(/split the price 1,299.50/),
    ]);
    expect(await variants('sku,name,price,stock,brand\nA,Mug,249,90,5\nB,Cup,9.90,90,7\n')).toMatchObject([
      { price: '249.00', brand: '5' },
      { price: '9.90' },
    ]);
  });
});

describe('a stock', () => {
  const soldOut = { stockHint: 'soldOut', backorder: false };

  it.each([
    ['Skladem (ks);Aktivní', '0;ne', { stock: 0, published: false }],
    ['sklad', 'vyprodáno', soldOut],
    ['sklad', 'Není skladem', soldOut],
    ['sklad', 'zeptejte se', soldOut],
    ['sklad', '1,200', soldOut],
    ['sklad', 'ano', { stockHint: 'some' }],
    ['sklad', '> 5 ks', { stock: 5 }],
    ['sklad', 'více než 10', { stock: 10 }],
    ['sklad', '5-10', { stock: 5 }],
    ['sklad', '-3', { stock: -3 }],
    ['sklad', '(3)', { stock: -3 }],
    ['sklad', '3-', { stock: -3 }],
    ['sklad', 'Skladem (3 ks)', { stock: 3 }],
    ['sklad', '2,5', { stock: 2 }],
    ['sklad', 'neomezeně', { stock: null }],
    ['sklad', '', { stockHint: 'blank' }],
    ['Dostupnost', 'Skladem', { stockHint: 'available' }],
    ['Dostupnost', 'Skladem u dodavatele', { stockHint: 'soldOut', backorder: true }],
    ['Dostupnost', 'do 3 dnů', { stockHint: 'soldOut', backorder: true }],
    ['availability', 'out_of_stock', soldOut],
    ['availability', 'ask us', soldOut],
    ['availability', '1.0', { stockHint: 'available' }],
    ['Quantity;In stock', '4.0;0.0', { stock: 0 }],
    ['Množství;Dostupnost', '4;Vyprodáno', { stock: 0 }],
    ['Quantity;In stock', '4;yes', { stock: 4 }],
    ['delivery_date', '15.03.2027', { deliveryDate: '2027-03-15' }],
    ['delivery_date', '3/15/2027', { deliveryDate: '2027-03-15' }],
    ['delivery_date', '2-3 týdny', { deliveryDate: '21' }],
    ['delivery_date', 'some day', { deliveryDate: '-1' }],
  ])('under %p reads %p', async (headings, cells, expected) => {
    expect(await variants(file(`price;${headings}`, `10;${cells}`))).toMatchObject([expected]);
  });

  it('that cannot be read says what follows', async () => {
    const [{ warnings }] = await read(file('stock', 'lots'));
    expect(warnings).toEqual(['The stock "lots" is not understood. So the variant is not for sale.']);
  });
});

describe('a column', () => {
  it('that is not read is reported', async () => {
    const content = file('price;Barva;Purchase price;Sleva;;', '10;red;5;;note;');
    expect((await readFile(content)).ignored).toEqual(['Barva', 'Purchase price', 'Sleva', '(column 7)']);
  });

  it.each([
    ['Cena pro členy', 'a price'],
    ['Sleva %', 'a price'],
    ['Celkem Kč', 'a price'],
    ['Valuta', 'a currency'],
    ['Tax group', 'VAT'],
    ['Sklad Brno', 'stock'],
    ['unitsLeftInWarehouse', 'stock'],
    ['K dispozici od', 'availability'],
    ['Vyřazeno', 'availability'],
  ])('headed %p stops the file, as it looks like %s', async (heading, look) => {
    const content = file(`price;${heading}`, '10;1');
    const message = await refusal(content);
    expect(message).toContain(`Line 2: the column "${heading}" looks like ${look}`);
    expect(message).toContain(`POST /admin/eshop/import-sources {"name":"default","columns":{"${heading}":`);
    expect(await variants(content, { columns: { [heading.toUpperCase()]: 'ignore' } })).toMatchObject([
      { price: '10.00' },
    ]);
  });

  it('that the source maps comes before one that is recognised', async () => {
    const columns = { Artikel: 'sku', 'Cena pro členy': 'price', Regál: 'stock' } as const;
    const { records, ignored } = await readFile('Artikel;Cena s DPH;Cena pro členy;Regál\nA;121;99;3\n', { columns });
    expect([records[0].variant, ignored]).toMatchObject([{ sku: 'A', price: '99.00', stock: 3 }, ['Cena s DPH']]);
  });

  it.each([
    ['Kód produktu;Název produktu;Cena', { sku: '1', name: '2' }],
    ['Kód produktu;Kód varianty;Cena', { sku: '2', productCode: '1' }],
    ['ID;SKU;Cena', { sku: '2' }],
  ])('means what its neighbours in %p leave', async (header, expected) => {
    expect(await variants(`${header}\n1;2;3\n`)).toMatchObject([expected]);
  });

  it.each([
    ['two stocks that differ', file('stock;quantity', '1;2'), /"stock" and "quantity" could both be the stock/],
    ['a count under each of two headings', file('Množství;Skladem', '6;3'), /could both be the stock/],
    ['only a price for a pack', file('sklad;Cena za balení', '1;600'), /"Cena za balení" looks like a price/],
    ['no SKU', 'Název;Cena\nHrnek;1\n', /^Line 1: the header has no column for the SKU. It has "Název", "Cena"/],
    ['a sale that may lack VAT', file('Cena bez DPH;Akční cena', '1;1'), /"Akční cena" looks like a price/],
    [
      'a title that speaks of VAT',
      `Ceny jsou bez DPH\n${file('Cena', '1')}`,
      /above the header speaks of prices without VAT/,
    ],
    ['a title that speaks of euros', `Ceník v €\n${file('Cena', '1')}`, /speaks of EUR.*"currency":"EUR"/],
    ['two rows of headings', 'Kód;Cena;\n;bez DPH;s DPH\nA;100;121\n', /below the header speaks of prices without VAT/],
    [
      'a footnote that speaks of VAT',
      `${file('Cena', '1')}Ceny jsou bez DPH\n`,
      /on line 3 speaks of prices without VAT/,
    ],
    ['a second table', 'sku;price;stock\nA;100;1\nsku;stock;price\nB;1;100\n', /^Line 3: a second table/],
  ])('stops a file with %s', async (_name, content, message) => {
    expect(await refusal(content)).toMatch(message);
  });
});

describe('an encoding', () => {
  const windows1250 = Buffer.from('K\xf3d;N\xe1zev;Cena\nA;\x8elut\xfd \xe8aj;112\n', 'latin1');

  it("is the source's where the file declares none", async () => {
    expect(await refusal(windows1250)).toContain('{"name":"default","encoding":"windows-1250"}');
    expect(await variants(windows1250, { encoding: 'windows-1250' })).toMatchObject([{ name: 'Žlutý čaj' }]);
  });

  it("is the file's own where it declares one", async () => {
    expect(await variants('\uFEFFKód;Název;Cena\nA;Čaj;1\n', { encoding: 'windows-1250' })).toMatchObject([
      { name: 'Čaj' },
    ]);
  });
});
