import type { QueryRunner } from 'typeorm';
import { addColumns, TablesMigration } from '../../shared/index.js';

/** A stored stock already allows for unpaid orders, so it stays. What they hold is counted beside it. */
export class HoldStock1798780000000 extends TablesMigration {
  protected readonly tables = {
    eshop_stock_sales: `
      id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
      variant_id INT NOT NULL,
      quantity INT NOT NULL,
      sold_at DATETIME(3) NOT NULL,
      KEY by_variant (variant_id, sold_at),
      FOREIGN KEY (variant_id) REFERENCES eshop_product_variants (id) ON DELETE CASCADE`,
  };

  override async up(runner: QueryRunner): Promise<void> {
    await super.up(runner);
    await addColumns(runner, 'eshop_imports', { arrived_at: 'DATETIME(3) NULL' });
    await runner.query('UPDATE eshop_imports SET arrived_at = started_at WHERE arrived_at IS NULL');
    await addColumns(runner, 'eshop_product_variants', {
      held: 'INT NOT NULL DEFAULT 0',
      backorder: 'BOOLEAN NOT NULL DEFAULT FALSE',
    });
    await runner.query(`
      UPDATE eshop_product_variants v JOIN (
        SELECT l.variant_id, SUM(l.quantity) AS quantity
        FROM eshop_order_lines l JOIN eshop_orders o ON o.id = l.order_id
        WHERE o.status = 'unpaid' GROUP BY l.variant_id
      ) unpaid ON unpaid.variant_id = v.id
      SET v.held = unpaid.quantity`);
  }

  override async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE eshop_product_variants DROP held, DROP backorder');
    await runner.query('ALTER TABLE eshop_imports DROP arrived_at');
    await super.down(runner);
  }
}
