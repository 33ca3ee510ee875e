import { PermanentError } from '../../../core/index.js';
import type { Order } from '../../eshop/index.js';
import { decimal, sumMoney, toMoney } from '../../shared/index.js';
import type { Customer } from '../invoice/party.js';
import { coveredBy, type Supply, toInvoiceLine } from '../invoice/vat.js';

export function buyerOf(order: Order): Customer {
  return {
    name: order.buyerName,
    address: order.buyerAddress,
    email: order.buyerEmail,
    companyId: order.buyerCompanyId,
    vatId: order.buyerVatId,
  };
}

/** What one payment paid of an order. */
export interface Part {
  paid: string;
  /** How a later invoice refers to it. */
  reference: string;
}

/**
 * The part that completes an order lists the order's lines, and takes off the earlier parts.
 * Any other is for its share alone. Both have a line for each VAT rate of a share.
 */
export function suppliesPaidBy(
  paid: string,
  order: Order,
  lines: readonly Supply[],
  earlier: readonly Part[],
): Supply[] {
  const priced = lines.map(toInvoiceLine);
  const sum = sumMoney(priced.map(({ total }) => total));
  if (!decimal(sum).eq(order.total)) {
    throw new PermanentError(`Order ${order.id} totals ${order.total} CZK, but its lines add up to ${sum} CZK.`);
  }

  const amounts = [...earlier.map((part) => part.paid), paid];
  const share = (index: number, name: string, sign: 1 | -1): Supply[] =>
    coveredBy(amounts[index]!, priced, amounts.slice(0, index)).map(({ vatRate, total }) => ({
      name,
      quantity: 1,
      unitPrice: toMoney(decimal(total).times(sign)),
      vatRate,
    }));
  if (decimal(sumMoney(amounts)).lt(order.total))
    return share(earlier.length, `Část úhrady objednávky č. ${order.id}`, 1);
  return [...lines, ...earlier.flatMap(({ reference }, index) => share(index, `Odpočet platby ${reference}`, -1))];
}
