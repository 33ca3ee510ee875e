import { DateTime } from 'luxon';
import { currencyNamed } from '../../currency.js';

/** The built-in formats that show a date, by their ids. */
const DATE_IDS = new Set(['14', '15', '16', '17', '22']);

/** Writes a cell's number as text, with as much of its format as bears on its meaning. */
export type NumberFormat = (value: number) => string;

/** A spreadsheet keeps 15 digits. Any beyond them are noise in a fraction, and lost in a whole number. */
export const plainNumber: NumberFormat = (value) =>
  Math.abs(value) >= 1e15 ? value.toExponential(14).toUpperCase() : String(Number(value.toPrecision(15)));

export function numberFormat(id: string, code = '', epoch: DateTime): NumberFormat {
  const bare = code.replace(/"[^"]*"|\[[^\]]*\]|[\\_*]./g, '');
  if (DATE_IDS.has(id) || /[dy]/i.test(bare)) {
    return (days) =>
      epoch
        .plus({ seconds: Math.round(days * 86_400) })
        .toFormat(days % 1 === 0 ? 'yyyy-MM-dd' : 'yyyy-MM-dd HH:mm:ss');
  }
  if (/^0{2,}$/.test(code)) return (value) => plainNumber(value).padStart(code.length, '0');
  // In `[$€-407]` and `[$-405]`, the dollar sign only opens the bracket.
  const words = code.replace(/\[\$|\\/g, '').match(/\p{L}+|\p{Sc}/gu) ?? [];
  const currency = words.map(currencyNamed).find(Boolean);
  return currency ? (value) => `${plainNumber(value)} ${currency}` : plainNumber;
}

export function epochOf(date1904?: string): DateTime {
  return date1904 === '1' || date1904 === 'true' ? DateTime.utc(1904, 1, 1) : DateTime.utc(1899, 12, 30);
}
