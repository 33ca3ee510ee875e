import { Injectable, UnprocessableEntityException } from '@nestjs/common';
import { cronLock, CronLockManager, LockTakenError } from '../../../core/index.js';
import type { DryRun } from './dry-run.js';
import { FileImporter } from './file.importer.js';
import { ImportFolder } from './import-folder.js';
import { IMPORT_TTL, ProductImportCron } from './product-import.cron.js';
import type { ProductImport } from './product-import.entity.js';
import { ProductImportManager } from './product-import.manager.js';
import { ImportSourceManager } from './source/import-source.manager.js';

/** As Multer leaves it on disk. */
export interface Upload {
  path: string;
  originalname: string;
  size: number;
}

export interface WaitingUpload {
  status: 'waiting';
  file: string;
}

@Injectable()
export class ProductUploadManager {
  constructor(
    private readonly locks: CronLockManager,
    private readonly folder: ImportFolder,
    private readonly sources: ImportSourceManager,
    private readonly imports: ProductImportManager,
    private readonly importer: FileImporter,
  ) {}

  /** Imports it now, after any older files. If an import is under way, it waits for the task's next run. */
  async import({ path, originalname }: Upload, source: string): Promise<ProductImport | WaitingUpload> {
    await this.sources.get(source);
    const name = await this.folder.deliver(path, originalname, source);
    const result = (await this.importUnlessBusy()).find(({ file }) => file.endsWith(name));
    return result ? unlessFailed(result) : { status: 'waiting', file: name };
  }

  async dryRun(upload: Upload, source: string, limit: number): Promise<DryRun> {
    const result = await this.importer.dryRun(upload, await this.sources.get(source), limit);
    return unlessFailed(Object.assign(result, { file: upload.originalname }));
  }

  private async importUnlessBusy(): Promise<ProductImport[]> {
    try {
      const lock = cronLock(ProductImportCron, 'run');
      return (await this.locks.withLock(lock, ({ signal }) => this.imports.importWaiting(signal), { ttl: IMPORT_TTL }))
        .files;
    } catch (error) {
      if (error instanceof LockTakenError) return [];
      throw error;
    }
  }
}

function unlessFailed<T extends ProductImport>(result: T): T {
  if (result.error) throw new UnprocessableEntityException({ ...result, message: result.error });
  return result;
}
