import { parse } from 'csv-parse/sync';
import { DateTime } from 'luxon';
import { decimal } from '../../shared/index.js';
import { RateListError } from './rate-list.error.js';

export interface CnbRate {
  currency: string;
  czkPerUnit: string;
}

export interface CnbList {
  /** `YYYY-MM-DD`: the day that the bank published it, which on a holiday is not today. */
  date: string;
  /** In the bank's order. */
  rates: CnbRate[];
}

interface Row {
  record: string[];
  info: { lines: number };
}

type Columns = Record<keyof typeof HEADINGS, number>;

/** Of the bank's Czech and English editions. The patterns do not depend on accents, which spreadsheets mangle. */
const HEADINGS = { amount: /^(mno.+|amount)$/i, code: /^(k.d|code)$/i, rate: /^(kurz|rate)$/i };
const SEPARATORS = ['|', ';', '\t', ','];
const DATE_FORMATS = ['d.M.yyyy', 'd. M. yyyy', 'yyyy-MM-dd', 'd MMM yyyy', 'd MMMM yyyy'];

/** Reads the Czech National Bank's daily list. It gives every rate of the text or throws, never a part. */
export function parseCnbList(text: string): CnbList {
  if (text.trim() === '') throw new RateListError('it is empty');
  if (text.trimStart().startsWith('<')) throw new RateListError('it is an HTML or XML page, not a list of rates');

  const { above, columns, body, isLast } = findTable(text);
  const date = findDate(above);
  if (body.length === 0) throw new RateListError('it is cut off: no rate follows the header');
  if (isLast) refuseUnfinishedLine(text, body.at(-1)!, columns);

  const rates = body.map((row) => readRate(row, columns));
  const repeated = rates.find((rate, index) => rates.findIndex(({ currency }) => currency === rate.currency) < index);
  if (repeated) throw new RateListError(`it lists ${repeated.currency} twice`);
  return { date, rates };
}

function findTable(text: string): { above: Row[]; columns: Columns; body: Row[]; isLast: boolean } {
  for (const separator of SEPARATORS) {
    const rows = readRows(text, separator);
    for (const [index, { record }] of rows.entries()) {
      const find = (heading: RegExp): number => record.findIndex((cell) => heading.test(cell));
      const columns = { amount: find(HEADINGS.amount), code: find(HEADINGS.code), rate: find(HEADINGS.rate) };
      if (Object.values(columns).includes(-1)) continue;

      const below = rows.slice(index + 1);
      const end = below.findIndex(headsRatios);
      const body = end < 0 ? below : below.slice(0, end);
      const wide = body.find((row) => row.record.slice(record.length).some(Boolean));
      if (wide) throw new RateListError(`line ${wide.info.lines} has more fields than the header`);
      return { above: rows.slice(0, index), columns, body, isLast: end < 0 };
    }
  }
  throw new RateListError('it has no header such as "země|měna|množství|kód|kurz" in UTF-8, or is cut off before it');
}

/** Lists from the euro's first years go on with a table of ratios for the currencies that it replaced. */
function headsRatios({ record }: Row): boolean {
  const has = (heading: RegExp): boolean => record.some((cell) => heading.test(cell));
  return has(HEADINGS.code) && !has(HEADINGS.rate);
}

function readRows(text: string, delimiter: string): Row[] {
  const options = { delimiter, record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true, relax_quotes: true };
  try {
    // With `info`, csv-parse gives rows that its types do not describe.
    return (parse(text, { ...options, info: true }) as unknown as Row[])
      .map(({ record, info }) => ({ record: record.map((cell) => cell.trim()), info }))
      .filter(({ record }) => record.some(Boolean));
  } catch (error) {
    throw new RateListError(`it is cut off or broken (${(error as Error).message})`);
  }
}

function findDate(rows: Row[]): string {
  const spellings = rows.map(({ record }) => record.join(' ').replace(/#.*/, '').trim());
  const date = spellings
    .flatMap((text) => DATE_FORMATS.map((format) => DateTime.fromFormat(text, format, { locale: 'en', zone: 'UTC' })))
    .findLast((candidate) => candidate.isValid);
  if (!date) throw new RateListError('no line above the header is a date such as "05.04.2016 #65"');
  return date.toISODate()!;
}

/** The bank ends every line, and gives every rate three decimals. So 33,7 at the very end is what is left of 33,724. */
function refuseUnfinishedLine(text: string, { record, info }: Row, columns: Columns): void {
  if (/[\r\n]\s*$/.test(text) || /[.,]\d{3}/.test(record[columns.rate] ?? '')) return;
  throw new RateListError(`it is cut off in line ${info.lines}`);
}

function readRate({ record, info }: Row, columns: Columns): CnbRate {
  const cell = (column: keyof Columns, shape: RegExp, expected: string): string => {
    const value = record[columns[column]] ?? '';
    if (shape.test(value)) return value;
    throw new RateListError(`line ${info.lines} has the ${column} "${value.slice(0, 20)}", which is not ${expected}`);
  };
  const currency = cell('code', /^[A-Z]{3}$/i, 'three letters').toUpperCase();
  const amount = cell('amount', /^1(0{0,2}|0?\s?000)([.,]00?)?$/, '1, 100 or 1000').replace(/\s|[.,].*/g, '');
  const rate = cell('rate', /^(?=.*[1-9])\d{1,5}([.,]\d{1,6})?$/, 'a positive number such as 27,035');
  return { currency, czkPerUnit: decimal(rate.replace(',', '.')).div(amount).toFixed() };
}
