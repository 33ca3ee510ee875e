import type { VariantParam } from '../../../catalogue/product-variant.entity.js';
import type { Values } from '../columns/columns.js';
import type { Dialect } from '../columns/match-columns.js';
import type { Reading, SourceField, SourceRecord } from '../source-record.js';

export interface Row<Extra extends string = never> {
  line: number;
  values: Values<Extra>;
  params?: VariantParam[];
  fault?: string;
}

/** One program's way to lay products out in a table, be it a CSV or a sheet. */
export interface Layout<Extra extends string = never> extends Dialect<SourceField | Extra> {
  name: string;
  /** Whether a header with these keys is this layout's. */
  recognises(has: (...anyOf: string[]) => boolean): boolean;
  /** Fields that can stand in for a SKU. */
  identifiers?: readonly string[];
  /** Each call of `rows` starts again from the top. */
  read(rows: () => AsyncIterable<Row<Extra>>, reading: Reading): AsyncIterable<SourceRecord>;
}

export function variantName(productName: string | undefined, params: VariantParam[] = []): string | undefined {
  if (!productName || params.length === 0) return productName;
  return `${productName} - ${params.map(({ value }) => value).join(' / ')}`;
}

/** The first that is filled. Blank if all are, and undefined if the file has none of them. */
export function firstFilled(...values: (string | undefined)[]): string | undefined {
  return values.find(Boolean) ?? values.find((value) => value !== undefined);
}

/** A numeric id, without the decimals that a spreadsheet or a script may have given it. */
export function wholeId(id: string): string {
  return id.replace(/^(\d+)[.,]0+$/, '$1');
}
