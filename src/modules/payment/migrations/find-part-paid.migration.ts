import type { MigrationInterface, QueryRunner } from 'typeorm';

export class FindPartPaid1798780102000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      UPDATE eshop_orders o JOIN payment_payments p ON p.order_id = o.id AND NOT p.is_stray
      SET o.is_part_paid = TRUE WHERE o.status = 'unpaid'`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('UPDATE eshop_orders SET is_part_paid = FALSE WHERE is_part_paid');
  }
}
