import type { QueryRunner } from 'typeorm';
import { addColumns, TablesMigration } from '../../shared/index.js';

const COLUMNS: Record<string, Record<string, string>> = {
  eshop_imports: {
    source: `VARCHAR(32) NOT NULL DEFAULT 'default'`,
    settings: 'MEDIUMTEXT NULL',
    size: 'BIGINT NULL',
    format: 'VARCHAR(32) NULL',
    ignored_columns: 'MEDIUMTEXT NULL',
  },
  eshop_product_variants: {
    sale: 'VARCHAR(255) NULL',
    uncounted_when_back: 'BOOLEAN NOT NULL DEFAULT FALSE',
    more_images: 'MEDIUMTEXT NULL',
    deliveries: 'MEDIUMTEXT NULL',
    item_condition: 'VARCHAR(16) NULL',
    heureka_cpc: 'DECIMAL(14, 2) NULL',
  },
};

export class ImportSources1798790000000 extends TablesMigration {
  protected readonly tables = {
    eshop_import_sources: `
      name VARCHAR(32) NOT NULL PRIMARY KEY,
      settings MEDIUMTEXT NOT NULL`,
  };

  override async up(runner: QueryRunner): Promise<void> {
    await super.up(runner);
    for (const [table, columns] of Object.entries(COLUMNS)) await addColumns(runner, table, columns);
  }

  override async down(runner: QueryRunner): Promise<void> {
    for (const [table, columns] of Object.entries(COLUMNS)) {
      await runner.query(`ALTER TABLE ${table} DROP ${Object.keys(columns).join(', DROP ')}`);
    }
    await super.down(runner);
  }
}
