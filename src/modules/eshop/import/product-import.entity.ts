import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import type { SourceSettings } from './source/source-settings.js';

export interface ImportCounts {
  created: number;
  updated: number;
  unchanged: number;
  rejected: number;
  warnings: number;
}

export const NO_COUNTS: Readonly<ImportCounts> = { created: 0, updated: 0, unchanged: 0, rejected: 0, warnings: 0 };

export function addCounts(a: ImportCounts, b: ImportCounts): ImportCounts {
  return {
    created: a.created + b.created,
    updated: a.updated + b.updated,
    unchanged: a.unchanged + b.unchanged,
    rejected: a.rejected + b.rejected,
    warnings: a.warnings + b.warnings,
  };
}

/** One file's import. Its counts commit with each batch, so their sum is also the place to resume from. */
@Entity('eshop_imports')
export class ProductImport implements ImportCounts {
  @PrimaryGeneratedColumn()
  id!: number;

  /** Its name in `working/`, and later in `done/` or `failed/`. */
  @Column('varchar')
  file!: string;

  @Column('varchar')
  source!: string;

  /** Its source's, as they were at the start, so that a run that resumes reads the same records. */
  @Column('simple-json', { nullable: true })
  settings!: SourceSettings | null;

  /** In bytes, when it was claimed. */
  @Column('bigint', { nullable: true, transformer: { to: (size) => size, from: (size) => size && Number(size) } })
  size!: number | null;

  /** Such as `shoptet-csv`. */
  @Column('varchar', { nullable: true })
  format!: string | null;

  @Column('simple-json', { name: 'ignored_columns', nullable: true })
  ignoredColumns!: string[] | null;

  /** A dry run has a record only while it lasts. */
  @Column('varchar')
  status!: 'running' | 'done' | 'failed' | 'dry-run';

  @Column('int')
  created!: number;

  @Column('int')
  updated!: number;

  @Column('int')
  unchanged!: number;

  @Column('int')
  rejected!: number;

  @Column('int')
  warnings!: number;

  @Column('text', { nullable: true })
  error!: string | null;

  /** When the file came into the folder. Its stock cannot allow for what was sold later. */
  @Column('datetime', { name: 'arrived_at', precision: 3 })
  arrivedAt!: Date;

  @Column('datetime', { name: 'started_at', precision: 3 })
  startedAt!: Date;
}
