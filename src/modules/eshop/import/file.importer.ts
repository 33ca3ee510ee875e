import { stat } from 'node:fs/promises';
import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Clock, UnitOfWork } from '../../../core/index.js';
import { shorten } from '../catalogue/text.js';
import { BatchImporter } from './batch.importer.js';
import type { ClaimedFile } from './import-folder.js';
import { MAX_FILE_BYTES, MAX_RECORDS } from './import-limits.js';
import { ImportSkuStore } from './import-sku.store.js';
import { addCounts, NO_COUNTS, ProductImport } from './product-import.entity.js';
import { readRecords } from './readers/read-records.js';
import { BrokenFileError, type SourceRecord } from './readers/source-record.js';

const BATCH_RECORDS = 500;
/** Keeps a batch of long descriptions within memory, and within MariaDB's default packet of 16 MB. */
const BATCH_CHARACTERS = 1_000_000;

@Injectable()
export class FileImporter {
  constructor(
    private readonly uow: UnitOfWork,
    private readonly clock: Clock,
    private readonly batches: BatchImporter,
    private readonly skus: ImportSkuStore,
    @InjectRepository(ProductImport) private readonly imports: Repository<ProductImport>,
  ) {}

  /** Goes on from wherever an earlier run stopped. A broken file is an answer; after a throw it must be called again. */
  async import({ name, path, arrivedAt }: ClaimedFile, signal?: AbortSignal): Promise<ProductImport> {
    const progress = (await this.imports.findOneBy({ file: name })) ?? (await this.start(name, arrivedAt));
    try {
      if (progress.status === 'running') await this.importRest(progress, path, signal);
    } catch (error) {
      if (!(error instanceof BrokenFileError)) throw error;
      await this.record(progress, { status: 'failed', error: shorten(error.message, 1000) });
    }
    await this.skus.clear(progress.id);
    return progress;
  }

  private start(file: string, arrivedAt: Date): Promise<ProductImport> {
    const startedAt = this.clock.now();
    return this.imports.save(
      this.imports.create({ ...NO_COUNTS, file, status: 'running', error: null, arrivedAt, startedAt }),
    );
  }

  private async importRest(progress: ProductImport, path: string, signal?: AbortSignal): Promise<void> {
    const done = progress.created + progress.updated + progress.unchanged + progress.rejected;
    if (done === 0) await assertReadable(path, signal);
    for await (const records of inBatches(readRecords(path), done)) {
      signal?.throwIfAborted();
      await this.uow.transaction(async () => {
        await this.record(progress, addCounts(progress, await this.batches.import(progress, records)));
      });
      await this.uow.finishBatch();
    }
    await this.record(progress, { status: 'done' });
  }

  private async record(progress: ProductImport, changes: Partial<ProductImport>): Promise<void> {
    await this.imports.update(progress.id, changes);
    Object.assign(progress, changes);
  }
}

/** Reads the file to its end before anything is written, so that a broken one changes nothing. */
async function assertReadable(path: string, signal?: AbortSignal): Promise<void> {
  const { size } = await stat(path);
  if (size > MAX_FILE_BYTES) {
    throw new BrokenFileError(`The file has ${size} bytes, and the limit is ${MAX_FILE_BYTES}. Split it.`);
  }
  let count = 0;
  for await (const { line } of readRecords(path)) {
    signal?.throwIfAborted();
    if (++count > MAX_RECORDS)
      throw new BrokenFileError(`Line ${line}: the limit is ${MAX_RECORDS} records. Split the file.`);
  }
}

async function* inBatches(records: AsyncIterable<SourceRecord>, skip: number): AsyncGenerator<SourceRecord[]> {
  let batch: SourceRecord[] = [];
  let characters = 0;
  for await (const record of records) {
    if (skip-- > 0) continue;
    batch.push(record);
    characters += lengthOf(record);
    if (batch.length < BATCH_RECORDS && characters < BATCH_CHARACTERS) continue;
    yield batch;
    batch = [];
    characters = 0;
  }
  if (batch.length > 0) yield batch;
}

function lengthOf({ fields, params = [] }: SourceRecord): number {
  const texts = [...Object.values<string | undefined>(fields), ...params.map(({ name, value }) => name + value)];
  return texts.reduce((length, text = '') => length + text.length, 0);
}
