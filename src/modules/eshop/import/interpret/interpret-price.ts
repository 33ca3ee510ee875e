import { decimal, type Decimal, MAX_MONEY, toMoney } from '../../../shared/index.js';
import { type Sale, VAT_RATES } from '../../catalogue/product-variant.entity.js';
import type { VariantInput } from '../../catalogue/variant-change.js';
import { currencyNamed } from '../currency.js';
import { howToSet, type SourceSettings } from '../source/source-settings.js';
import { parseInstant } from './dates.js';
import { type FieldReader, Rejection } from './field-reader.js';
import { parseAmount, parseVatRate } from './numbers.js';
import { BadValueError, parseBoolean } from './values.js';

/** Reads a record's amounts as CZK with VAT, or rejects it. */
export class PriceReader {
  private readonly currency?: string;

  constructor(
    private readonly read: FieldReader,
    private readonly source: SourceSettings,
    private readonly zone: string,
  ) {
    this.currency = read.strict('currency', 'currency', (text) => currencyNamed(text) ?? text.toUpperCase());
  }

  prices(): Pick<VariantInput, 'price' | 'sale' | 'vatRate'> {
    const { read } = this;
    const includesVat = read.strict('includingVat', 'VAT flag', parseBoolean) ?? true;
    const stated = read.strict('price', 'price', this.inCrowns);
    const readNet = (): Decimal | undefined => read.strict('netPrice', 'price without VAT', this.inCrowns);
    const gross = includesVat ? stated : undefined;
    const net = gross ? read.orElse(readNet, undefined) : (stated ?? readNet());
    const vatRate = this.vatRate(net, gross);
    const price = gross ?? (net && this.withVat(net, vatRate));
    if (price?.isZero())
      read.warnings.push('The price is zero, so the variant is free to order and stays out of the feeds.');
    return { price: price && toPrice(price), vatRate, sale: this.sale(price, includesVat, vatRate) };
  }

  readonly inCrowns = (text: string): Decimal => {
    const { source } = this;
    const { value, currency: own } = parseAmount(text, source.decimalSeparator);
    if (own && this.currency && own !== this.currency)
      throw new BadValueError(`is not in its row's currency, ${this.currency}.`);
    const currency = own ?? this.currency ?? source.currency ?? 'CZK';
    if (currency === 'CZK') return value;
    if (currency === source.currency && source.exchangeRate) return value.times(source.exchangeRate);
    throw new BadValueError(
      `is in ${currency.slice(0, 10)}, and the shop sells in CZK. To convert it, give its source a currency and an exchangeRate.`,
    );
  };

  /** Two prices tell the rate, where the file does not. */
  private vatRate(net?: Decimal, gross?: Decimal): number | undefined {
    const given = this.read.strict('vatRate', 'VAT rate', parseVatRate);
    if (!net || !gross || net.eq(gross) || net.isZero()) return given ?? this.source.vatRate;
    // Shops round a price with VAT to whole crowns.
    const gap = (rate: number): Decimal => addVat(net, rate).minus(gross).abs();
    const fitting = VAT_RATES.filter((rate) => gap(rate).lt(1));
    const exact = fitting.length === 1 ? fitting[0] : fitting.find((rate) => gap(rate).lte('0.01'));
    if (given === undefined ? fitting.length === 0 : !fitting.includes(given)) {
      const rate = given === undefined ? 'any rate of VAT' : `${given} % VAT`;
      this.read.warnings.push(
        `The prices ${toMoney(net)} and ${toMoney(gross)} do not differ by ${rate}. The second counts.`,
      );
    }
    return given ?? exact ?? this.source.vatRate;
  }

  private withVat(net: Decimal, rate: number | undefined): Decimal {
    if (rate !== undefined) return addVat(net, rate);
    throw new Rejection(
      `Its price is without VAT, and it has no VAT rate. Add a column for it, or name one, as in ${howToSet(this.source, { vatRate: 21 })}.`,
    );
  }

  private sale(regular: Decimal | undefined, includesVat: boolean, vatRate?: number): Sale | null | undefined {
    const { read, zone } = this;
    if (read.fields.salePrice === undefined && read.fields.netSalePrice === undefined) return undefined;
    const stated = read.strict('salePrice', 'sale price', this.inCrowns);
    const given = stated ?? read.strict('netSalePrice', 'sale price', this.inCrowns);
    // Many exports write 0 for "no sale".
    if (!given || given.isZero()) return null;
    const price = stated && includesVat ? stated : this.withVat(given, vatRate);
    if (regular && price.gte(regular)) {
      if (price.gt(regular))
        read.warnings.push(`The sale price ${toMoney(price)} is above the price, and was ignored.`);
      return null;
    }
    return {
      price: toPrice(price),
      from: read.strict('saleFrom', "sale's start", (text) => parseInstant(text, zone, 'startOf')) ?? null,
      until: read.strict('saleUntil', "sale's end", (text) => parseInstant(text, zone, 'endOf')) ?? null,
    };
  }
}

function addVat(net: Decimal, rate: number): Decimal {
  return net.times(decimal(String(100 + rate))).div(100);
}

function toPrice(amount: Decimal): string {
  if (amount.gt(MAX_MONEY)) throw new Rejection(`Its price is over the limit of ${MAX_MONEY}.`);
  return toMoney(amount);
}
