import { decimal, toMoney } from '../../shared/index.js';
import type { Payment } from './payment.entity.js';

type Money = Pick<Payment, 'amount' | 'cash'>;

/** Where a payment's amount goes. The three add up to it. */
export interface Credit {
  /** Towards the order. */
  paid: string;
  rounding: string;
  excess: string;
}

/** There are no hellers in cash, so the nearest whole crown pays in full. */
export function creditOf({ amount, cash }: Money, owed: string): Credit {
  const difference = toMoney(decimal(amount).minus(owed));
  if (cash && decimal(owed).toDecimalPlaces(0).eq(amount)) return { paid: owed, rounding: difference, excess: '0.00' };
  if (decimal(amount).gt(owed)) return { paid: owed, rounding: '0.00', excess: difference };
  return { paid: amount, rounding: '0.00', excess: '0.00' };
}

/** What is owed of `total` after the payments, which must be in the order of their ids. */
export function owedAfter(total: string, payments: readonly Money[]): string {
  return payments.reduce((owed, payment) => toMoney(decimal(owed).minus(creditOf(payment, owed).paid)), total);
}
