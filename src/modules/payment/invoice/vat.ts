import { type Decimal, decimal, sumMoney, toMoney } from '../../shared/index.js';
import { chargesVat, type SupplierParty } from './party.js';

/** The VAT Act, section 29(2)(a), asks an invoice to say so, in these or any other words. */
const EXEMPT = 'Osvobozeno od daně';

/** An amount with VAT in it. */
export interface Taxed {
  vatRate: number;
  total: string;
}

/** Something supplied, priced with VAT as the customer saw it. */
export interface Supply {
  name: string;
  quantity: number;
  unitPrice: string;
  vatRate: number;
}

export interface InvoiceLine extends Supply, Taxed {
  /** For information. Totals come from the price with VAT, so that they equal what the customer pays. */
  netUnitPrice: string;
  /** Why it carries no VAT. */
  note?: string;
}

export interface VatSubtotal extends Taxed {
  base: string;
  vat: string;
}

/** A supplier who charges no VAT asks the same prices, with none in them. */
export function asSoldBy(supplier: SupplierParty, supplies: readonly Supply[]): readonly Supply[] {
  return chargesVat(supplier) ? supplies : supplies.map((supply) => ({ ...supply, vatRate: 0 }));
}

export function priceFor(
  supplier: SupplierParty,
  supplies: readonly Supply[],
): { lines: InvoiceLine[]; vatSubtotals: VatSubtotal[] } {
  const lines = asSoldBy(supplier, supplies).map(toInvoiceLine);
  if (!chargesVat(supplier)) return { lines, vatSubtotals: [] };
  const note = supplier.zeroRateNote ?? EXEMPT;
  return {
    lines: lines.map((line) => (line.vatRate === 0 ? { ...line, note } : line)),
    vatSubtotals: vatSubtotals(lines),
  };
}

export function toInvoiceLine({ name, quantity, unitPrice, vatRate }: Supply): InvoiceLine {
  const netUnitPrice = toMoney(decimal(unitPrice).minus(vatIn(unitPrice, vatRate)));
  const total = toMoney(decimal(unitPrice).times(quantity));
  return { name, quantity, unitPrice: toMoney(unitPrice), netUnitPrice, vatRate, total };
}

/** VAT is taken from each rate's sum and rounded once. Rounding it line by line would add up the errors. */
export function vatSubtotals(lines: readonly Taxed[]): VatSubtotal[] {
  return sumByRate(lines).map(({ vatRate, total }) => {
    const vat = toMoney(vatIn(total, vatRate));
    return { vatRate, base: toMoney(decimal(total).minus(vat)), vat, total };
  });
}

/**
 * What a payment covers at each rate, in proportion to what the earlier payments left unpaid.
 * The shares of an order's payments add up to the order at every rate, and never to more.
 */
export function coveredBy(amount: string, lines: readonly Taxed[], earlierAmounts: readonly string[]): Taxed[] {
  const unpaid = earlierAmounts.reduce((left, earlier) => split(left, earlier).rest, sumByRate(lines));
  return split(unpaid, amount).covered.filter(({ total }) => !decimal(total).isZero());
}

function split(unpaid: Taxed[], amount: string): { covered: Taxed[]; rest: Taxed[] } {
  const whole = decimal(sumMoney(unpaid.map(({ total }) => total)));
  if (whole.lte(amount)) return { covered: unpaid, rest: [] };

  // Rounding running sums, not single shares, leaves no heller over.
  const coveredUpTo = (end: number): Decimal => {
    const sum = decimal(sumMoney(unpaid.slice(0, end).map(({ total }) => total)));
    return decimal(toMoney(sum.times(amount).dividedBy(whole)));
  };
  const share = (index: number): Decimal => coveredUpTo(index + 1).minus(coveredUpTo(index));
  return {
    covered: unpaid.map(({ vatRate }, index) => ({ vatRate, total: toMoney(share(index)) })),
    rest: unpaid.map(({ vatRate, total }, index) => ({ vatRate, total: toMoney(decimal(total).minus(share(index))) })),
  };
}

function sumByRate(lines: readonly Taxed[]): Taxed[] {
  const rates = [...new Set(lines.map(({ vatRate }) => vatRate))].toSorted((a, b) => b - a);
  return rates.map((vatRate) => ({
    vatRate,
    total: sumMoney(lines.filter((line) => line.vatRate === vatRate).map(({ total }) => total)),
  }));
}

function vatIn(amount: string, vatRate: number): Decimal {
  return decimal(amount)
    .times(vatRate)
    .dividedBy(100 + vatRate);
}
