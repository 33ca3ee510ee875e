import { UNAVAILABLE } from '../../catalogue/product-variant.entity.js';
import type { VariantInput } from '../../catalogue/variant-change.js';
import type { SourceRecord } from '../readers/source-record.js';
import type { SourceSettings } from '../source/source-settings.js';
import { daysIn, parseDeliveryDate } from './dates.js';
import type { FieldReader } from './field-reader.js';
import { parseNumber } from './numbers.js';
import { BadValueError, NO, parseBackorder, plainWords, YES } from './values.js';

type Availability = 'inStock' | 'soldOut' | 'backorder';
type Count = number | 'uncounted' | Availability;
type Supply = Pick<VariantInput, 'stock' | 'stockHint' | 'backorder' | 'deliveryDate'>;

const MAX_STOCK = 1_000_000_000;
const NOT_FOR_SALE = 'So the variant is not for sale.';

const SOLD_OUT =
  /^(neni|-|–)$|vyprod|vypred|nedostup|neni (skladem|na sklade|k dispozici)|nie je|skoncil|ukoncen|na dotaz|out ?of ?stock|sold ?out|unavailable|not (available|in stock)|discontinued/;
const BACKORDER = /na objednavku|predobjedn|u dodavatele|\bdo \d+ (pracovn\w+ )?(dn|tyd)|(back|pre) ?order/;
const IN_STOCK = /^(ihned|available|dostupn[eyao]|k dispozici)$|^([\d<>+ -]+ks )?(sklad[eo]m|na sklade|in ?stock)\b/;
const UNCOUNTED = /^(unlimited|neomezen[eoy]|∞)$/;
/** Of `>5`, `5+`, `více než 5 ks` or `5-10`, the least that it can mean. */
const AT_LEAST = /^(?:>=?|≥|vice nez|more than|over|nad)? ?(.+?)(?:\+| a vice| ?[-–] ?\d+)? ?(?:ks|kus[uy]?|pcs)?\.?$/;

/** Whatever it cannot read takes the variant off sale, and never puts it on. */
export function interpretStock(read: FieldReader, record: SourceRecord, source: SourceSettings): Supply {
  const deliveryDate =
    read.fields.deliveryDate === undefined
      ? undefined
      : read.orElse(
          () => read.strict('deliveryDate', 'delivery date', parseDeliveryDate) ?? null,
          UNAVAILABLE,
          NOT_FOR_SALE,
        );
  const count = record.stockCounted === false ? 'uncounted' : readCount(read, source);
  // A label that is not understood does no harm beside a count.
  const said = read.orElse(
    () => read.strict('availability', 'availability', parseAvailability),
    typeof count === 'number' ? undefined : 'soldOut',
    typeof count === 'number' ? 'The stock counts.' : NOT_FOR_SALE,
  );
  const allowsBackorder = read.strict('backorder', 'backorder flag', parseBackorder);

  if (said === 'soldOut' || count === 'soldOut') {
    if (typeof count !== 'number') return { deliveryDate, backorder: false, stockHint: 'soldOut' };
    if (count > 0)
      read.warnings.push(`The stock is ${count}, but its availability says that there is none. ${NOT_FOR_SALE}`);
    return { deliveryDate, backorder: false, stock: Math.min(count, 0) };
  }
  const isOnOrder = said === 'backorder' || count === 'backorder';
  const supply = { deliveryDate, backorder: allowsBackorder ?? (isOnOrder || (said ? false : undefined)) };
  if (typeof count === 'number') return { ...supply, stock: count };
  if (isOnOrder) return { ...supply, stockHint: 'soldOut' };
  if (count === 'uncounted') return { ...supply, stock: null };
  if (count === 'inStock') return { ...supply, stockHint: 'some' };
  if (record.stockCounted) return { ...supply, stockHint: 'counted' };
  if (said) return { ...supply, stockHint: 'available' };
  return { ...supply, stockHint: read.fields.stock === undefined ? undefined : 'blank' };
}

function readCount(read: FieldReader, { decimalSeparator }: SourceSettings): Count | undefined {
  function parseCount(text: string): Count {
    const words = plainWords(text.slice(0, 100));
    if (UNCOUNTED.test(words)) return 'uncounted';
    if (words === 'parent')
      throw new BadValueError("is shared with its product's other variants, which Orloj cannot count.");
    if (!/\d/.test(words)) return parseAvailability(text);
    if (/^(<|mene nez|less than) ?\d/.test(words)) return 'inStock';
    const count = words.replace(/^sklad[eo]m:? \(?(.*?)\)?$/, '$1');
    const number = parseNumber(AT_LEAST.exec(count)?.[1] ?? count, decimalSeparator);
    if (number.abs().gt(MAX_STOCK)) throw new BadValueError(`is over the limit of ${MAX_STOCK}.`);
    if (!number.isInteger()) read.warnings.push(`The stock ${number.toString()} was rounded down to whole pieces.`);
    return number.floor().toNumber() || 0;
  }
  return read.orElse(() => read.strict('stock', 'stock', parseCount), 'soldOut' as const, NOT_FOR_SALE);
}

function parseAvailability(text: string): Availability {
  const words = plainWords(text.slice(0, 100));
  if (NO.test(words) || SOLD_OUT.test(words)) return 'soldOut';
  if (BACKORDER.test(words)) return 'backorder';
  if (YES.test(words) || (IN_STOCK.test(words) && !/sklad[eo]m (do|za|od) /.test(words))) return 'inStock';
  if (/\p{L}/u.test(words) && daysIn(words.replace(/^sklad[eo]m /, '')) !== undefined) return 'backorder';
  throw new BadValueError('is not understood.');
}
