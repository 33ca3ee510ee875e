import { createWriteStream, utimesSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { ZipFile } from 'yazl';

const DESCRIPTION = 'Ručně broušený kus z dubového dřeva, který vydrží desítky let. '.repeat(8).trim();

/** Every product is distinct, with one variant, about 500 characters of description, and all that both feeds need. */
function product(n) {
  // Scattered, because SKUs that arrive in index order would flatter the database.
  const sku = `SKU-${(Math.imul(n + 1, 2654435761) >>> 0).toString(36)}`;
  const url = `https://shop.example.com/products/${sku}`;
  return {
    n,
    sku,
    name: `Výrobek číslo ${n}`,
    price: `${100 + (n % 9000)}.90`,
    stock: n % 40,
    url,
    image: `${url}.jpg`,
  };
}

export const FORMATS = {
  heureka: {
    header: '<?xml version="1.0" encoding="utf-8"?>\n<SHOP>\n',
    record: ({ sku, name, price, stock, url, image }) =>
      `<SHOPITEM><ITEM_ID>${sku}</ITEM_ID><PRODUCTNAME>${name}</PRODUCTNAME><DESCRIPTION>${DESCRIPTION}</DESCRIPTION>` +
      `<URL>${url}</URL><IMGURL>${image}</IMGURL><PRICE_VAT>${price}</PRICE_VAT><STOCK>${stock}</STOCK>` +
      '<CATEGORYTEXT>Bydlení | Hodiny</CATEGORYTEXT><DELIVERY_DATE>0</DELIVERY_DATE>' +
      '<PARAM><PARAM_NAME>Barva</PARAM_NAME><VAL>hnědá</VAL></PARAM></SHOPITEM>\n',
    footer: '</SHOP>\n',
  },
  shopify: {
    header: 'Handle,Title,Body (HTML),Product Category,Variant SKU,Variant Price,Variant Inventory Qty,Image Src\n',
    record: ({ sku, name, price, stock, image }) =>
      `h-${sku},${name},"<p><b>Novinka.</b> ${DESCRIPTION}</p>",Bydlení > Hodiny,${sku},${price},${stock},${image}\n`,
  },
  plain: {
    header: 'sku,name,price,stock,description,category,url,image_url\n',
    record: ({ sku, name, price, stock, url, image }) =>
      `${sku},${name},${price},${stock},"${DESCRIPTION}",Bydlení | Hodiny,${url},${image}\n`,
  },
  'shoptet-csv': {
    header:
      'code;pairCode;name;description;defaultCategory;image;price;currency;includingVat;percentVat;variant:Barva;stock;\r\n',
    record: ({ n, sku, name, price, stock, image }) =>
      `"${sku}";"${n}";"${name}";"<p>${DESCRIPTION}</p>";"Bydlení > Hodiny";"${image}";"${price.replace('.', ',')}";` +
      `"CZK";"1";"21";"hnědá";"${stock}";\r\n`,
  },
  'shoptet-xml': {
    header: '<?xml version="1.0" encoding="utf-8"?>\n<SHOP>\n',
    record: ({ sku, name, price, stock, image }) =>
      `<SHOPITEM><NAME>${name}</NAME><DESCRIPTION><![CDATA[<p>${DESCRIPTION}</p>]]></DESCRIPTION><CODE>${sku}</CODE>` +
      `<CATEGORIES><DEFAULT_CATEGORY>Bydlení &gt; Hodiny</DEFAULT_CATEGORY></CATEGORIES><IMAGES><IMAGE>${image}</IMAGE></IMAGES>` +
      `<CURRENCY>CZK</CURRENCY><VAT>21</VAT><PRICE_VAT>${price}</PRICE_VAT><STOCK><AMOUNT>${stock}</AMOUNT></STOCK></SHOPITEM>\n`,
    footer: '</SHOP>\n',
  },
  // Every fourth variation has a row for its parent above it.
  woocommerce: {
    header: 'Type,SKU,Name,Description,Tax class,In stock?,Stock,Regular price,Categories,Images,Parent\n',
    record: ({ n, sku, name, price, stock, image }) =>
      (n % 4 === 0 ? `variable,P${n / 4},${name},"<p>${DESCRIPTION}</p>",,1,,,Bydlení > Hodiny,${image},\n` : '') +
      `variation,${sku},${name},,parent,${Math.sign(stock)},${stock},${price},,,P${Math.floor(n / 4)}\n`,
  },
  xlsx: { stream: workbook },
  // Changes the price and the stock of what the plain file has imported.
  update: {
    after: 'plain',
    header: 'kód;cena;sklad\n',
    record: ({ n, sku, stock }) => `${sku};${200 + (n % 9000)},50;${stock + 1}\n`,
  },
};

function text({ header, record, footer = '' }, count) {
  function* pieces() {
    yield header;
    for (let n = 0; n < count; n++) yield record(product(n));
    yield footer;
  }
  return Readable.from(pieces(), { objectMode: false });
}

/** No two products share a text, so that the table of shared strings is as large as it can be. */
function workbook(count) {
  const headings = ['Cena', 'Sklad', 'Kód', 'Název', 'Popis', 'Kategorie', 'URL', 'Obrázek'];
  const textsOf = ({ sku, name, url, image }) => [sku, name, `${name}. ${DESCRIPTION}`, 'Bydlení | Hodiny', url, image];
  const strings = (texts) => texts.map((it) => `<si><t>${it}</t></si>`).join('');
  const row = (line, numbers, firstString) => {
    const cells = headings.map((_, at) => {
      const [type, value] = at < numbers.length ? ['n', numbers[at]] : ['s', firstString + at - numbers.length];
      return `<c r="${'ABCDEFGH'[at]}${line}" t="${type}"><v>${value}</v></c>`;
    });
    return `<row r="${line}">${cells.join('')}</row>`;
  };
  const relations = (...types) =>
    `<Relationships>${types.map((type) => `<Relationship Id="${type}" Type="urn:bench/${type}" Target="${type}.xml"/>`).join('')}</Relationships>`;

  const zip = new ZipFile();
  const add = (name, content) => zip.addBuffer(Buffer.from(content), name);
  add('_rels/.rels', relations('officeDocument'));
  add('_rels/officeDocument.xml.rels', relations('worksheet', 'sharedStrings'));
  add(
    'officeDocument.xml',
    '<workbook xmlns:r="urn:bench"><sheets><sheet name="Ceník" r:id="worksheet"/></sheets></workbook>',
  );
  const sheet = {
    header: `<worksheet><sheetData>${row(1, [], 0)}`,
    record: ({ n, price, stock }) => row(n + 2, [price, stock], headings.length + n * 6),
    footer: '</sheetData></worksheet>',
  };
  const table = { header: `<sst>${strings(headings)}`, record: (it) => strings(textsOf(it)), footer: '</sst>' };
  zip.addReadStream(text(sheet, count), 'worksheet.xml');
  zip.addReadStream(text(table, count), 'sharedStrings.xml');
  zip.end();
  return zip.outputStream;
}

export async function writeProductFile(path, format, count) {
  await pipeline(FORMATS[format].stream?.(count) ?? text(FORMATS[format], count), createWriteStream(path));
  // A fresh file is watched for two seconds, in case it still grows.
  utimesSync(path, 0, 0);
}
