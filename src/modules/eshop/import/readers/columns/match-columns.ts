import type { SourceSettings } from '../../source/source-settings.js';
import { type Heading, parseHeading } from './heading.js';
import { COMMON_RULES, PRICE_FIELDS, type Rule, SAYS_WITH_VAT, WEIGHTY_FIELDS } from './vocabulary.js';

/** What one format adds to the common headings. */
export interface Dialect<Extra extends string = string> {
  rules: readonly Rule<Extra | 'ignore'>[];
  /** Keys of the format's own headings that only look as if they bore on money or stock. */
  harmless?: RegExp;
  /** Headings that each name a parameter, which is the pattern's first group. */
  param?: RegExp;
}

export interface Column extends Heading {
  position: number;
  /** The shop has said what it holds. */
  mapped?: boolean;
  /** It would be the stock if no other column were, so a count in it is a rival's. */
  mayCount?: boolean;
}

export interface ColumnMatch {
  fields: Map<string, Column>;
  /** Further columns for a weighty field. Each must agree with the one that is read. */
  rivals: Map<Column, string>;
  /** Columns that the shop has said to ignore, or that a better one makes needless. */
  dismissed: Column[];
  unknown: Column[];
}

/** Gives each field its column: first as the source says, then by the rules in their order. */
export function matchColumns(headings: string[], dialect: Dialect, source: SourceSettings): ColumnMatch {
  const match: ColumnMatch = { fields: new Map(), rivals: new Map(), dismissed: [], unknown: [] };
  const open = new Set<Column>(headings.map((text, position) => ({ ...parseHeading(text), position })));

  function claim(column: Column, field: string): void {
    open.delete(column);
    const holder = match.fields.get(field);
    if (field !== 'ignore' && !holder) match.fields.set(field, column);
    else if (WEIGHTY_FIELDS.has(field) && Boolean(holder?.mapped) === Boolean(column.mapped)) {
      match.rivals.set(column, field);
    } else match.dismissed.push(column);
  }

  function apply({ field, pattern, otherwise }: Rule, among: (column: Column) => boolean): void {
    const holder = match.fields.get(field);
    const isNeedless = otherwise === 'netPrice' && (holder?.mapped || match.fields.has(otherwise));
    const meaning = holder && otherwise ? (isNeedless ? 'ignore' : otherwise) : field;
    for (const column of open) {
      if (!pattern.test(column.key) || !among(column)) continue;
      column.mayCount = field === 'stock' && meaning === 'availability' && !holder?.mapped;
      claim(column, meaning);
    }
  }

  const mapping = new Map(Object.entries(source.columns ?? {}).map(([text, field]) => [spelling(text), field]));
  for (const column of open) {
    const field = mapping.get(spelling(column.text));
    if (field) claim(Object.assign(column, { mapped: true }), field);
  }

  const rules = [...dialect.rules, ...COMMON_RULES];
  const isForeign = ({ currency }: Column): boolean => ![undefined, 'CZK', source.currency].includes(currency);
  for (const rule of rules) apply(rule, (column) => !isForeign(column));
  // A price in another currency counts only where the file has no other, and then its records say why they fail.
  const hasPrice = match.fields.has('price') || match.fields.has('netPrice');
  for (const rule of rules)
    if (PRICE_FIELDS.has(rule.field)) apply(hasPrice ? { ...rule, field: 'ignore' } : rule, isForeign);

  match.unknown = [...open, ...withdrawUnclear(match.fields)];
  return match;
}

/** Takes back the columns whose meaning the price's heading puts in doubt. */
function withdrawUnclear(fields: Map<string, Column>): Column[] {
  const saysWithVat = (column?: Column): boolean => Boolean(column && SAYS_WITH_VAT.test(column.key));
  const sale = fields.get('salePrice');
  const unclear = {
    salePrice: fields.has('netPrice') && !fields.has('price') && !sale?.mapped && !saysWithVat(sale),
    includingVat: saysWithVat(fields.get('price')),
  };
  return Object.entries(unclear).flatMap(([field, isUnclear]) => {
    const column = fields.get(field);
    return isUnclear && column && fields.delete(field) ? column : [];
  });
}

function spelling(text: string): string {
  return parseHeading(text).words.replaceAll(' ', '') || text.trim();
}
