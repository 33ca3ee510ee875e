import { type BatchResult, CronAction, CronController } from '../../../core/index.js';
import { OrderManager } from './order.manager.js';

@CronController('eshop/order')
export class OrderCron {
  constructor(private readonly orders: OrderManager) {}

  @CronAction('expire', {
    schedule: '*/10 * * * *',
    description: 'Cancels orders that are past their due date with nothing paid, and returns their stock.',
  })
  expire(): Promise<BatchResult> {
    return this.orders.expireOverdue();
  }
}
