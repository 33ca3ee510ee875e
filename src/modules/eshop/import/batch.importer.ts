import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { CatalogueWriter } from '../catalogue/catalogue.writer.js';
import { quote, shorten } from '../catalogue/text.js';
import { ImportProblem, type ProblemKind } from './import-problem.entity.js';
import { ImportSkuStore } from './import-sku.store.js';
import { type AcceptedRecord, interpretRecord, type RejectedRecord } from './interpret-record.js';
import type { ImportCounts, ProductImport } from './product-import.entity.js';
import type { SourceRecord } from './readers/source-record.js';

/** One spoilt column warns on every row, and every day. All warnings are counted, but only so many kept. */
const KEPT_WARNINGS = 1000;
const KEPT_CHARACTERS = 300;

type NewProblem = Omit<ImportProblem, 'id' | 'importId'>;

@Injectable()
export class BatchImporter {
  constructor(
    private readonly catalogue: CatalogueWriter,
    private readonly skus: ImportSkuStore,
    @InjectRepository(ImportProblem) private readonly problems: Repository<ImportProblem>,
  ) {}

  /** Call it in a transaction. Every record is counted once: as created, updated, unchanged or rejected. */
  async import(progress: ProductImport, records: SourceRecord[]): Promise<ImportCounts> {
    const interpreted = await this.rejectRepeats(progress.id, records.map(interpretRecord));
    const accepted = interpreted.filter((record) => 'variant' in record);
    const rejections = interpreted
      .filter((record) => 'reason' in record)
      .map(({ source, reason }) => problem('rejected', source, reason));
    const warnings = accepted.flatMap(({ source, warnings }) => warnings.map((reason) => ({ source, reason })));
    const keptWarnings = warnings
      .slice(0, Math.max(0, KEPT_WARNINGS - progress.warnings))
      .map(({ source, reason }) => problem('warning', source, reason));

    await this.skus.add(
      progress.id,
      accepted.map(({ variant, source }) => ({ sku: variant.sku, line: source.line })),
    );
    await this.keep(progress.id, [...rejections, ...keptWarnings]);
    const written = await this.catalogue.write(
      accepted.map(({ variant }) => variant),
      progress.arrivedAt,
    );
    return { ...written, rejected: rejections.length, warnings: warnings.length };
  }

  /** If a later record could overwrite an earlier one, a mistyped SKU would silently cost a product its name and price. */
  private async rejectRepeats(
    importId: number,
    records: (AcceptedRecord | RejectedRecord)[],
  ): Promise<(AcceptedRecord | RejectedRecord)[]> {
    const lines = await this.skus.findLines(
      importId,
      records.flatMap((record) => ('variant' in record ? record.variant.sku : [])),
    );
    return records.map((record) => {
      if (!('variant' in record)) return record;
      const { variant, source } = record;
      const first = lines.get(variant.sku);
      if (first !== undefined) return { source, reason: `The SKU ${quote(variant.sku)} is already on line ${first}.` };
      lines.set(variant.sku, source.line);
      return record;
    });
  }

  private async keep(importId: number, problems: NewProblem[]): Promise<void> {
    if (problems.length === 0) return;
    const rows = problems.map((row) => ({ ...row, importId })).sort((a, b) => a.line - b.line);
    await this.problems.createQueryBuilder().insert().values(rows).updateEntity(false).execute();
  }
}

function problem(kind: ProblemKind, { line, fields }: SourceRecord, reason: string): NewProblem {
  const given = Object.entries(fields).filter(([, value]) => value);
  const record = Object.fromEntries(given.map(([field, value]) => [field, shorten(value, KEPT_CHARACTERS)]));
  return { kind, line, reason, record };
}
