import type { Delivery, VariantParam } from '../../catalogue/product-variant.entity.js';
import type { MappableField, SourceSettings } from '../source/source-settings.js';

export type SourceField = MappableField | 'includingVat' | 'heurekaCpc';

export type SourceFields = Partial<Record<SourceField, string>>;

/**
 * One variant as its file spells it. A field that the file does not have is undefined, and stays as it is in the
 * catalogue. One that it leaves blank is `''`.
 */
export interface SourceRecord {
  /** Where it starts in the file. */
  line: number;
  fields: SourceFields;
  params?: VariantParam[];
  moreImages?: string[];
  deliveries?: Delivery[];
  /** Whether the shop counts this variant's stock, where the file says so. */
  stockCounted?: boolean;
  /** The SKU that it got while it had none of its own. */
  standInSku?: string;
  /** Its product and `params` tell it from every other variant, even if its SKU changes. */
  knownByParams?: boolean;
  /** Why it cannot make a new variant, as the start of a sentence. */
  onlyUpdates?: string;
  /** Why the reader could not trust its fields. */
  fault?: string;
}

/** One file's reading: what it goes by, and what it has found out so far. */
export interface Reading {
  readonly source: SourceSettings;
  format?: string;
  /** The columns, elements and sheets that were not used. */
  readonly ignored: Set<string>;
}

/** The file as a whole cannot be read, and trying again will not help. */
export class BrokenFileError extends Error {}
