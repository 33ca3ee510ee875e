import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { SourceSettings } from './source-settings.js';

@Entity('eshop_import_sources')
export class ImportSource {
  @PrimaryColumn('varchar')
  name!: string;

  @Column('simple-json')
  settings!: SourceSettings;
}
