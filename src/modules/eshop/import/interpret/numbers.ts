import { decimal, type Decimal } from '../../../shared/index.js';
import { VAT_RATES } from '../../catalogue/product-variant.entity.js';
import { currencyNamed } from '../currency.js';
import type { SourceSettings } from '../source/source-settings.js';
import { BadValueError } from './values.js';

type Separator = SourceSettings['decimalSeparator'];

export interface Amount {
  value: Decimal;
  currency?: string;
}

const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/;
const UNGROUPED = /^(?<whole>\d*)(?:[.,](?<fraction>\d+))?$/;
const GROUPED =
  /^(?<whole>[1-9]\d{0,2}(?<group>[ '’.,])\d{3}(?:\k<group>\d{3})*)(?:(?!\k<group>)[.,](?<fraction>\d+))?$/;

const EXPONENT = /^-?\d(?:[.,](?<fraction>\d+))?E(?<power>[+-]\d\d?)$/i;
const AMOUNT = /^(?<before>[\p{L}\p{Sc}]*) ?(?<number>.*?) ?(?<after>[\p{L}\p{Sc}]*)$/u;

/**
 * Reads `1299.90`, `1 299,90`, `1.299,90` and `1,299.90` alike. `1.299` could be either, unless a separator is named.
 * A number with an exponent must have kept its digits to that many decimal `places`.
 */
export function parseNumber(given: string, separator?: Separator, places = 0): Decimal {
  // Accounting programs write -2 as (2) or 2-.
  const text = given.replace(/^\((.+)\)$|^(.*\d)-$/, '-$1$2');
  const { fraction: shown = '', power } = EXPONENT.exec(text)?.groups ?? {};
  if (power && shown.length - Number(power) >= places) return decimal(text.replace(',', '.'));
  if (power) throw new BadValueError('may have lost digits in a spreadsheet. Format its column as a number.');
  let digits = text.replace(/^[-−+] ?/, '');
  if (AMBIGUOUS.test(digits)) {
    const [thousands, fraction] = [digits.replace(/[.,]/, ''), digits.replace(',', '.')];
    if (!separator) {
      throw new BadValueError(
        `is ambiguous: it could mean ${thousands} or ${fraction}. Write it with two decimals or with no separator, ` +
          "or name its source's decimalSeparator.",
      );
    }
    digits = digits.includes(separator) ? fraction : thousands;
  }
  const parts = (UNGROUPED.exec(digits) ?? GROUPED.exec(digits))?.groups;
  if (!digits || !parts) throw new BadValueError('is not a plain number.');
  const number = decimal(`0${parts.whole?.replace(/\D/g, '')}.${parts.fraction ?? 0}`);
  return /^[-−]/.test(text) ? number.negated() : number;
}

export function parseAmount(text: string, separator?: Separator): Amount {
  // The pattern would take quadratic time over a long text.
  const { before, number = '', after } = (text.length <= 60 && AMOUNT.exec(text)?.groups) || {};
  const unit = before || after;
  const currency = unit && (currencyNamed(unit) ?? /^[A-Z]{3}$/.exec(unit)?.[0]);
  if ((before && after) || (unit && !currency)) throw new BadValueError('is not a plain number.');
  const value = parseNumber(number.replace(/[.,] ?[-–]{1,2}$/, ',00'), separator, 2);
  if (value.lt(0)) throw new BadValueError('is negative.');
  return { value, currency: currency || undefined };
}

/** A spreadsheet saves 21 % as `0.21` too. */
export function parseVatRate(text: string): number {
  const given = parseNumber(text.replace(/^(DPH|VAT) ?| ?%( ?(DPH|VAT))?$/gi, ''), '.');
  const rate = VAT_RATES.find((known) => given.eq(known) || given.times(100).eq(known));
  if (rate === undefined) throw new BadValueError(`is none of ${VAT_RATES.join(', ')} per cent.`);
  return rate;
}
