import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';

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
  status!: 'running' | 'done' | 'failed';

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
