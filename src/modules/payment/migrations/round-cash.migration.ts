import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addColumns } from '../../shared/index.js';

/** No stored payment counts as cash, so none is shared out otherwise than its invoice says. */
export class RoundCash1798780101000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await addColumns(runner, 'payment_payments', { cash: 'BOOLEAN NOT NULL DEFAULT FALSE' });
    await addColumns(runner, 'payment_invoices', { rounding: 'DECIMAL(14, 2) NOT NULL DEFAULT 0' });
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE payment_invoices DROP rounding');
    await runner.query('ALTER TABLE payment_payments DROP cash');
  }
}
