import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Notifications } from '../../../core/index.js';
import type { Order } from '../../eshop/index.js';
import { decimal, toMoney } from '../../shared/index.js';
import { Calendar } from '../calendar.service.js';
import { Invoice } from '../invoice/invoice.entity.js';
import { Payment, STAND_IN } from '../payment/payment.entity.js';

/** A stand-in is the money that a paid order must have had, stored so that every invoice has a payment. */
@Injectable()
export class StandIns {
  constructor(
    @InjectRepository(Payment) private readonly payments: Repository<Payment>,
    @InjectRepository(Invoice) private readonly invoices: Repository<Invoice>,
    private readonly calendar: Calendar,
    private readonly notifications: Notifications,
  ) {}

  add({ id: orderId, createdAt }: Order, amount: string, earlier: readonly Payment[]): Promise<Payment> {
    const providerId = `${orderId}.${earlier.length + 1}`;
    const paidAt = earlier.at(-1)?.paidAt ?? createdAt;
    return this.payments.save({ provider: STAND_IN, providerId, orderId, amount, paidAt });
  }

  /** Takes what the real payment paid off an invoiced stand-in. The payment that uses it up inherits its invoice. */
  async giveWay(standIn: Payment, real: Payment, paid: string, invoice: Invoice): Promise<void> {
    const rest = decimal(standIn.amount).minus(paid);
    if (rest.isZero()) {
      await this.invoices.update(invoice.id, { paymentId: real.id });
      await this.payments.delete(standIn.id);
    } else {
      await this.payments.update(standIn.id, { amount: toMoney(rest) });
    }

    const paidOn = this.calendar.dayOf(real.paidAt);
    if (paidOn.slice(0, 7) === invoice.taxDate.slice(0, 7)) return;
    await this.notifications.send({
      type: 'PAYMENT_TAX_DATE',
      message: `Invoice ${invoice.number} has the tax date ${invoice.taxDate}, but payment ${real.id} for it came on ${paidOn}. Tell your accountant.`,
    });
  }
}
