import { Injectable } from '@nestjs/common';
import { EntityManager } from 'typeorm';
import { Clock } from '../../core/index.js';
import { Order, OrderLine, type OrderStatus } from '../eshop/index.js';
import { Calendar } from './calendar.service.js';
import { shiftDay } from './day.js';
import { GatewayManager } from './gateway/gateway.manager.js';
import { SupplierManager } from './invoice/supplier.manager.js';
import { Payment } from './payment/payment.entity.js';
import { PaymentManager } from './payment/payment.manager.js';
import { ScheduleManager } from './schedule/schedule.manager.js';

const SUPPLIER = {
  name: 'Ukázkový obchod s.r.o.',
  address: 'Příkladná 1\n100 00 Vzorov',
  companyId: '00000000',
  vatId: 'CZ00000000',
  registerEntry: 'Zapsáno v obchodním rejstříku u Krajského soudu ve Vzorově, oddíl C, vložka 0',
  bankAccount: '0000000000/0000',
};
const CUSTOMER = {
  name: 'Smyšlená čajovna s.r.o.',
  address: 'Zkušební 2\n100 00 Vzorov',
  email: 'cajovna@example.com',
};
const LINES = [
  { name: 'Čajová konvice Řeřicha', quantity: 1, unitPrice: '1210.00', vatRate: 21 },
  { name: 'Šípkový čaj, 100 g', quantity: 3, unitPrice: '89.90', vatRate: 12 },
];
const TOTAL = '1479.70';
const MISSING_ORDER_ID = 999_999_999;

@Injectable()
export class PaymentSampleData {
  constructor(
    private readonly manager: EntityManager,
    private readonly suppliers: SupplierManager,
    private readonly payments: PaymentManager,
    private readonly schedules: ScheduleManager,
    private readonly gateway: GatewayManager,
    private readonly calendar: Calendar,
    private readonly clock: Clock,
  ) {}

  async load(): Promise<void> {
    await this.suppliers.set(SUPPLIER);
    await this.loadPayments();
    await this.schedules.create({
      customer: CUSTOMER,
      lines: [{ name: 'Měsíční předplatné čajů', quantity: 1, unitPrice: '560.00', vatRate: 12 }],
      every: 'month',
      startsOn: shiftDay(this.calendar.today(), { months: -2 }),
      dueDays: 14,
    });
    await this.gateway.addMethod({ code: 'card', name: 'Platební karta' });
    await this.gateway.addMethod({ code: 'instalments', name: 'Na splátky' });
  }

  private async loadPayments(): Promise<void> {
    const paid = { provider: 'sample', amount: TOTAL };
    await this.payments.record({ ...paid, providerId: 'by-job', orderId: await this.addOrder('unpaid') });

    // These two have no job, which leaves them to document/generate.
    const paidAt = this.clock.now();
    await this.manager.insert(Payment, [
      { ...paid, paidAt, providerId: 'by-task', orderId: await this.addOrder('paid') },
      { ...paid, paidAt, providerId: 'no-order', orderId: MISSING_ORDER_ID },
    ]);

    // Paid with no payment, for document/catch-up.
    await this.addOrder('paid');
  }

  private async addOrder(status: OrderStatus): Promise<number> {
    const now = this.clock.now();
    const buyer = { buyerName: CUSTOMER.name, buyerAddress: CUSTOMER.address, buyerEmail: CUSTOMER.email };
    const { id } = await this.manager.save(Order, { ...buyer, status, total: TOTAL, createdAt: now, dueAt: now });
    await this.manager.insert(
      OrderLine,
      LINES.map((line) => ({ ...line, orderId: id })),
    );
    return id;
  }
}

/** Stands in for a gateway that has approved one of the two sample methods. */
export function paymentDemoSettings(): Record<string, string> {
  const answer = JSON.stringify({ methods: { card: 'active', instalments: 'in review' } });
  return { PAYMENT_GATEWAY_STATUS_URL: `data:application/json,${encodeURIComponent(answer)}` };
}
