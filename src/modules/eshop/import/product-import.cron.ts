import { CronAction, CronController, type CronRun } from '../../../core/index.js';
import { type ImportResult, ProductImportManager } from './product-import.manager.js';

export const IMPORT_TTL = '900s';

@CronController('eshop/product-import')
export class ProductImportCron {
  constructor(private readonly imports: ProductImportManager) {}

  @CronAction('run', {
    schedule: '*/5 * * * *',
    ttl: IMPORT_TTL,
    description: 'Imports the product files in DATA_DIR/import, and moves each aside.',
  })
  run({ signal }: CronRun): Promise<ImportResult> {
    return this.imports.run(signal);
  }
}
