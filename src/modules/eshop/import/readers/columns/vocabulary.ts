import { PRICES, WEIGHTY } from '../../source/source-settings.js';
import type { SourceField } from '../source-record.js';
import type { Heading } from './heading.js';

/** Headings, as a pattern over `Heading.key`, and the field that they hold. The first rule to claim a field gets it. */
export interface Rule<Field extends string = string> {
  field: Field;
  pattern: RegExp;
  /** What the heading means if an earlier rule has claimed the field. */
  otherwise?: Field | 'ignore';
}

export function rule<Field extends string>(field: Field, headings: string, otherwise?: Field | 'ignore'): Rule<Field> {
  return { field, pattern: new RegExp(`^(?:${headings})$`), otherwise };
}

const PRICE = '(prodejni|predajna|konecna|koncova|maloobchodni|jednotkova|nase|nova|aktualni)?cena(zakus|zamj)?|moc';
const ENGLISH_PRICE = '(selling|retail|unit|final|new|product|item)?price';
const SALE = 'akcnicena|akciovacena|cenaposleve|cenavakci|zlevnenacena|(sale|action|special|discounted|discount)price';
const WITH_VAT = '(s|vc|vcetne|vratane)dph|(with|inc|incl|including)(vat|tax)|(vat|tax)(incl|included)|gross|brutto';
const WITHOUT_VAT = 'bezdph|(without|ex|exc|excl|excluding)(vat|tax)|(vat|tax)(excl|excluded)|net|netto';

export const SAYS_WITH_VAT = new RegExp(`${WITH_VAT}|pricevat`);
export const SAYS_WITHOUT_VAT = /\b(bez dph|(without|ex|excl?|excluding|exclusive of) (vat|tax)|net prices?)\b/;

/** What every format may hold. A layout's own rules come before these. */
export const COMMON_RULES: readonly Rule<SourceField>[] = [
  rule('sku', 'sku'),
  rule('sku', 'kodvarianty|variant(sku|code)', 'ignore'),
  rule('sku', 'kod|code', 'ignore'),
  rule('productCode', 'group|(item)?groupid|parentsku'),
  rule('sku', 'productcode|kodproduktu', 'productCode'),
  rule('sku', 'kod(zbozi|polozky|vyrobku|tovaru)|(product|item)sku|(item|stock|article)code|skucode', 'ignore'),
  rule('sku', '(katalogove|kat|objednaci|obj)cislo|cislo(zbozi|polozky)|(item|article)(number|no)', 'ignore'),
  rule('sku', '(item|product)?id|idproduktu', 'ignore'),
  rule('name', 'name|nazev|nazov'),
  rule('name', 'productname|nazevproduktu', 'productName'),
  rule('name', 'nazev(zbozi|polozky|vyrobku)|nazovproduktu|itemname|(product)?title|jmeno'),
  rule('name', 'produkt|product|zbozi|polozka|item'),

  rule('price', `(${PRICE}|${ENGLISH_PRICE})(${WITH_VAT})|pricevat|grossprice|sdph`),
  rule('netPrice', `(${PRICE}|${ENGLISH_PRICE})(${WITHOUT_VAT})|netprice|bezdph`),
  // Beside a price with VAT, a bare one is the price without it.
  rule('price', `${PRICE}|${ENGLISH_PRICE}`, 'netPrice'),
  // Beside another price, this is the one that is shown struck out.
  rule('price', `(regularprice|beznacena|zakladnicena)(${WITH_VAT})?`, 'ignore'),
  rule('salePrice', `(${SALE})(${WITH_VAT})?`),
  rule('netSalePrice', `(${SALE})(${WITHOUT_VAT})`),
  rule('saleFrom', '(sale|action|actionprice)from|akceod|datesalepricestarts'),
  rule('saleUntil', '(sale|action|actionprice)(until|to)|akcedo|datesalepriceends'),
  rule('includingVat', 'includingvat'),
  rule('currency', 'currency(code)?|mena'),
  rule('vatRate', '(vat|tax)(rate|percent)|percentvat|sad?zba(dph|dane)?'),
  rule('vatRate', 'vat|dph', 'ignore'),

  rule(
    'stock',
    'stock(quantity|qty|amount|level|count)?|(quantity|qty)(instock|onhand|available)?|available(quantity|qty|stock)|' +
      'inventory(quantity|qty|count)?|onhand|(skladova)?zasoba|stav(skladu|zasob|zasoby|nasklade)|' +
      '(mnozstvi|mnozstvo|pocet|pocetkusu|kusu)(skladem|nasklade)?|ks',
  ),
  rule('stock', 'sklad|skladem|skladom|nasklade|instock', 'availability'),
  rule('availability', 'availability|available|stockstatus|dostupnost|skladovost'),
  rule('backorder', 'backorders?(allowed)?|allowbackorders?|negativeamount'),
  rule('published', '(is)?(published|active|enabled|visible)|aktivni|publikovano|zverejneno|viditelny|zobrazit'),
  rule('published', 'status|visibility|viditelnost'),
  rule('deliveryDate', 'delivery(date|days|time)|dodaci(doba|lhuta)|(doba|termin|datum)dodani'),

  rule('description', 'description|popis(produktu|zbozi)?|productdescription'),
  rule('descriptionHtml', 'descriptionhtml|bodyhtml'),
  rule('brand', 'brand|znacka'),
  rule('brand', 'manufacturer|vyrobce|vyrobca'),
  rule('category', 'category|kategorie|kategoria|defaultcategory'),
  rule('category', 'categorytext|categories|productcategory'),
  rule('ean', 'ean(13|kod)?|gtin(upceanorisbn)?|barcode|carovykod'),
  rule('url', '(product|orig)?url|link|odkaz'),
  rule('imageUrl', 'imageurl|imgurl|imagelink|image|obrazek|urlobrazku|foto'),
  rule('condition', 'condition'),
];

export const WEIGHTY_FIELDS: ReadonlySet<string> = new Set([...WEIGHTY, 'includingVat']);
export const PRICE_FIELDS: ReadonlySet<string> = new Set(PRICES);

const anyWord = (words: string): RegExp => new RegExp(`\\b(?:${words})\\b`);

/** For each field, the words of an unknown heading that hint at it. */
const HINTS: [SourceField, RegExp][] = [
  [
    'price',
    anyWord(
      '\\w*pric(e|es|ing)\\w*|cen[aeyu]|cenik|cenas?dph|\\w*preis|prix|precio|prezzo|castka|sleva|zlava|rabat|discount|' +
        'sale|akce|akcni|dues|fee|poplatek|priplatek|netto|brutto|moc|mo[cs]dph|msrp|rrp|mrp',
    ),
  ],
  ['currency', anyWord('currency|mena|valuta|wahrung|waluta|kurz')],
  ['vatRate', anyWord('vat|dph|tax\\w{0,4}|dan|dane|danova|sad?zba|mwst|tva|iva|gst')],
  [
    'stock',
    anyWord(
      '\\w*stocks?|\\w*sklad(u|e|y|em|om|ov\\w+)?|zasob\\w*|qty|quantity|amount|mnozstv\\w+|pocet|kusu|kusy|ks|pcs|' +
        'pieces|units|inventory|on hand|warehouses?|remaining|zbyva|zustatek|bestand|lager\\w*|menge|anzahl|ilosc|magazyn\\w*|inventario|cantidad|quantite',
    ),
  ],
  [
    'availability',
    anyWord(
      '(un)?avail\\w*|(ne)?dostupn\\w*|dostepn\\w*|verfugbar\\w*|vorratig|disponib\\w+|dispozici|vyprod\\w+|vypred\\w+|sold ?out|(back|pre) ?orders?',
    ),
  ],
  [
    'published',
    anyWord(
      '(in)?active|(ne)?aktivn\\w+|visib\\w+|viditeln\\w+|hidden|skryt\\w*|disabled|enabled|discontinued|archived|' +
        'deleted|vyrazen\\w*|ukoncen\\w*|(ne)?prodejn[ey]|v prodeji|publi(sh|k)\\w*|status|stav',
    ),
  ],
];

/** Words that show an amount to be neither what a buyer pays nor what is on hand. */
const BESIDE_THE_POINT = anyWord(
  'purchase|nakup\\w*|porizovaci|cost|margin|marze|compare|puvodni|old|before|' +
    'standard price|shipping|delivery price|doprav\\w+|postovne|weight|hmotnost|min|minim\\w+|max|maxim\\w+|low|nizky|reorder|' +
    'location|umisteni|pack|packag\\w+|baleni|kartonu?|measure|stran|pages|reviews?|ratings?|seo|meta|metafields|' +
    'heureka|zbozi (hidden|cpc)|cpc|flags?|attribute|(published|created|updated) (at|on|date)',
);

/** Harmless beside the shop's own price. Without one, it may be meant as that. */
const ADVISED_PRICE = anyWord(
  'wholesale|velkoobchod\\w*|voc|doporucena|recommended|list price|msrp|rrp|mrp|bezna|regular',
);

/** The field that an unknown heading looks like, if passing it over could cost money or stock. */
export function resemblance({ words, currency }: Heading, hasPrice: boolean): SourceField | undefined {
  if (!hasPrice && /\b(cena za|price per)\b/.test(words)) return 'price';
  if (BESIDE_THE_POINT.test(words) || (hasPrice && ADVISED_PRICE.test(words))) return undefined;
  return HINTS.find(([, hint]) => hint.test(words))?.[0] ?? (currency ? 'price' : undefined);
}
