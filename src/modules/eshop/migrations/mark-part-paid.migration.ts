import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addColumns } from '../../shared/index.js';

/** The payment module, which has the payments, marks the orders that are stored already. */
export class MarkPartPaid1798780100000 implements MigrationInterface {
  up(runner: QueryRunner): Promise<void> {
    return addColumns(runner, 'eshop_orders', { is_part_paid: 'BOOLEAN NOT NULL DEFAULT FALSE' });
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE eshop_orders DROP is_part_paid');
  }
}
