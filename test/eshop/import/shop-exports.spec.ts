import { readFile, refusal, variants } from './support.js';

describe('a Shoptet CSV', () => {
  it('joins variants, and reads prices with and without VAT, sales, labels and visibility', async () => {
    const { records, format, ignored } = await readFile(
      [
        'code;pairCode;name;price;priceRatio;standardPrice;purchasePriceVatRate;currency;includingVat;percentVat;actionPrice;' +
          '"variant:Velikost";stock;stockMinSupply;negativeAmount;availabilityOutOfStock;availabilityInStock;productVisibility;actionFlagActive;',
        '"T/S";"7";"Tričko";"363,00";"1";"400";"21";"CZK";"1";"21";"";"S";"3,000";"1";"0";"Vyprodáno";"Skladem";"visible";"0";',
        '"T/M";"7";"Tričko";"300,00";"1";"";"21";"CZK";"0";"21";"200";"M";"0";"";"1";"";"";"visible";"1";',
        '"C";"";"Čaj";"112";"1";"";"";"CZK";"1";"12";"";"";"-2";"";"1";"Prodej skončil";"";"detailOnly";"0"',
        '"E";"";"Euro";"5";"1";"";"";"EUR";"1";"21";"";"";"1";"";"0";"";"";"visible";"0";',
        '"R";"";"Ratio";"100";"0,9";"";"";"CZK";"1";"21";"";"";"1";"";"0";"";"";"visible";"0";',
        '',
      ].join('\r\n'),
    );
    const shirt = { productCode: 'pair-7', productName: 'Tričko', price: '363.00', published: true };
    expect(records.map(({ variant, reason }) => variant ?? reason)).toMatchObject([
      { ...shirt, name: 'Tričko - S', stock: 3, backorder: false, params: [{ name: 'Velikost', value: 'S' }] },
      { ...shirt, name: 'Tričko - M', stock: 0, backorder: true, sale: { price: '242.00' } },
      { productCode: undefined, vatRate: 12, stock: -2, backorder: false, published: false },
      expect.stringMatching(/is in EUR/),
      expect.stringMatching(/price ratio is "0,9"/),
    ]);
    expect(format).toBe('shoptet-csv');
    expect(ignored).toEqual(['standardPrice', 'purchasePriceVatRate', 'stockMinSupply', 'actionFlagActive']);
  });
});

describe('a Shoptet XML', () => {
  it("does not give each variant its product's stock", async () => {
    const item =
      '<NAME>Hrnek</NAME><STOCK><AMOUNT>4</AMOUNT></STOCK><VARIANTS><VARIANT><CODE>A</CODE></VARIANT></VARIANTS>';
    expect(await variants(`<SHOP><SHOPITEM>${item}</SHOPITEM></SHOP>`)).toMatchObject([{ stockHint: 'soldOut' }]);
  });

  it('reads single products and variants', async () => {
    const variant = (code: string, more: string) =>
      `<VARIANT><CODE>${code}</CODE>${more}<PARAMETERS><PARAMETER><NAME>Velikost</NAME><VALUE>${code}</VALUE></PARAMETER></PARAMETERS></VARIANT>`;
    const warehouse = (count: number) => `<WAREHOUSE><NAME>W</NAME><VALUE>${count}</VALUE></WAREHOUSE>`;
    const { records, ignored } = await readFile(`<SHOP>
      <SHOPITEM><NAME>Hrnek</NAME><CODE>H</CODE><PRICE_VAT>121</PRICE_VAT><PURCHASE_PRICE>50</PURCHASE_PRICE>
        <ITEM_TYPE>bazaar</ITEM_TYPE><VISIBLE>0</VISIBLE><STOCK><AMOUNT>4.000</AMOUNT></STOCK>
        <RELATED_PRODUCTS><CODE>X</CODE><CODE>Y</CODE></RELATED_PRODUCTS></SHOPITEM>
      <SHOPITEM id="12"><NAME>Tričko</NAME><DESCRIPTION><![CDATA[<p>Bavlna</p>]]></DESCRIPTION>
        <CATEGORIES><CATEGORY>Akce</CATEGORY><DEFAULT_CATEGORY>Móda &gt; Trička</DEFAULT_CATEGORY></CATEGORIES>
        <IMAGES><IMAGE>/a.jpg</IMAGE><IMAGE>/b.jpg</IMAGE></IMAGES><VARIANTS>
        ${variant('S', `<PRICE>300</PRICE><ACTION_PRICE>200</ACTION_PRICE><VAT>21</VAT><STOCK><WAREHOUSES>${warehouse(2)}${warehouse(3)}</WAREHOUSES></STOCK>`)}
        ${variant('M', '<PRICE_VAT>363</PRICE_VAT><AVAILABILITY>Vyprodáno</AVAILABILITY><IMAGE_REF>/b.jpg</IMAGE_REF>')}
      </VARIANTS></SHOPITEM></SHOP>`);
    const shirt = { productCode: 'item-12', price: '363.00', description: 'Bavlna', category: 'Móda | Trička' };
    expect(records.map(({ variant }) => variant)).toMatchObject([
      { sku: 'H', price: '121.00', stock: 4, published: false, condition: 'bazaar' },
      { ...shirt, name: 'Tričko - S', stock: 5, sale: { price: '242.00' }, imageUrl: '/a.jpg', moreImages: ['/b.jpg'] },
      { ...shirt, name: 'Tričko - M', stockHint: 'soldOut', imageUrl: '/b.jpg', moreImages: ['/a.jpg'] },
    ]);
    expect(ignored).toEqual(['PURCHASE_PRICE', 'RELATED_PRODUCTS/CODE', 'CATEGORIES/CATEGORY']);
  });
});

describe('a Heureka XML', () => {
  const shop = (more: string) => `<SHOP><SHOPITEM><ITEM_ID>1</ITEM_ID>${more}</SHOPITEM></SHOP>`;
  const mug = '<PRODUCTNAME>Mug</PRODUCTNAME><PRICE_VAT>12.90</PRICE_VAT>';

  it('rejects a price in another currency', async () => {
    expect(await variants(shop(`${mug}<CURRENCY>EUR</CURRENCY>`))).toEqual([expect.stringMatching(/is in EUR/)]);
  });

  it('stops at an unknown element that looks like stock, until it is mapped', async () => {
    const content = shop(`${mug}<STORE><PIECES>2</PIECES></STORE>`);
    expect(await refusal(content)).toMatch('"STORE/PIECES" looks like stock');
    expect(await variants(content, { columns: { 'STORE/PIECES': 'stock' } })).toMatchObject([{ stock: 2 }]);
  });

  it('clears no text when an item only updates a price', async () => {
    expect(await variants(shop('<PRICE_VAT>5</PRICE_VAT>'))).toEqual([{ sku: '1', price: '5.00' }]);
  });
});

describe('a WooCommerce CSV', () => {
  const header =
    'ID,Type,SKU,Name,Published,"Visibility in catalog",Description,"Date sale price ends","Tax status","Tax class","In stock?",' +
    'Stock,"Low stock amount","Backorders allowed?","Sale price","Regular price",Categories,Images,Parent,"Attribute 1 name","Attribute 1 value(s)"';
  const read = (...rows: string[]) => variants(`${header}\n${rows.join('\n')}\n`);

  it('gives a variation what its parent has, wherever that stands', async () => {
    const tea = {
      productCode: 'TEA',
      productName: 'Tea',
      vatRate: 12,
      category: 'Food | Tea',
      description: 'Green\nloose',
    };
    expect(
      await read(
        '2,variation,TEA-S,"Tea - S",1,visible,,,taxable,parent,1,4,,0,,50,,,id:1,Size,S',
        '1.0,variable,TEA,Tea,1,visible,Green\\nloose,,taxable,reduced-rate,1,,,0,,,"Food, Food > Tea","/a.jpg, /b.jpg",,Size,"S, L"',
        '3,"variation, virtual",,"Tea - L",1,visible,,,taxable,parent,0,,,0,,90,,/l.jpg,TEA,Size,L',
      ),
    ).toMatchObject([
      {
        ...tea,
        sku: 'TEA-S',
        stock: 4,
        imageUrl: '/a.jpg',
        moreImages: ['/b.jpg'],
        params: [{ name: 'Size', value: 'S' }],
      },
      { ...tea, sku: 'id:3', price: '90.00', stockHint: 'soldOut', imageUrl: '/l.jpg' },
    ]);
  });

  it('takes a variation off sale if its parent is a draft, or holds the stock', async () => {
    expect(
      await read(
        "1,variable,P,Pot,'-1,visible,,,taxable,,1,9,,0,,,,,,,",
        '2,variation,P-1,Pot,1,visible,,,taxable,parent,1,parent,,0,,50,,,P,,',
      ),
    ).toMatchObject([{ published: false, stockHint: 'soldOut' }]);
  });

  it('reads sales, backorders and tax, and rejects what the shop does not sell', async () => {
    expect(
      await read(
        '1,simple,A,Mug,1,visible,,"2027-03-31 23:59:59",taxable,,1,,,0,99,121,,,,,',
        "2,simple,B,Book,1,visible,,,none,,backorder,'-2,1,notify,,300,,,,,",
        '3,simple,C,Cup,1,visible,,,taxable,luxury,1,,,0,,1,,,,,',
        '4,grouped,D,Set,1,visible,,,taxable,,1,,,0,,,,,,,',
        '5,external,E,Link,1,visible,,,taxable,,1,,,0,,10,,,,,',
      ),
    ).toMatchObject([
      {
        price: '121.00',
        sale: { price: '99.00', from: null, until: '2027-03-31T21:59:59.999Z' },
        stock: null,
        vatRate: 21,
      },
      { stock: -2, backorder: true, vatRate: 0, sale: null },
      expect.stringMatching(/VAT rate "luxury"/),
      expect.stringMatching(/only groups/),
      expect.stringMatching(/external/),
    ]);
  });
});

describe('a Shopify CSV', () => {
  it('reads tracking, backorders and tax', async () => {
    const header = 'Handle,Title,Variant Inventory Tracker,Variant Inventory Policy,Variant Price,Variant Taxable';
    expect(await variants(`${header}\nmug,Mug,shopify,continue,1,true\ngift,Voucher,,deny,500,false\n`)).toMatchObject([
      { stockHint: 'counted', backorder: true, vatRate: undefined },
      { stock: null, backorder: false, vatRate: 0 },
    ]);
  });

  it("passes over another market's price, and stops at this one's", async () => {
    const content = (market: string) => `Handle,Title,Variant Price,Price / ${market}\nmug,Mug,10,250\n`;
    expect(await variants(content('International'))).toMatchObject([{ price: '10.00' }]);
    expect(await refusal(content('Czechia'))).toMatch('"Price / Czechia" looks like a price');
  });
});
