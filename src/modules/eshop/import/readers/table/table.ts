import type { Header } from './find-header.js';

export interface TableRow {
  line: number;
  /** Trimmed. */
  cells: string[];
  /** The positions of cells that a workbook stores as numbers, whose point is surely a decimal one. */
  numbers?: number[];
  /** The row as a CSV spells it. */
  raw?: string;
}

/** A CSV file or a sheet. */
export interface Table {
  /** `csv` or `xlsx`. */
  kind: string;
  header: Header;
  delimiter?: string;
  /** The rows below the header. Each call starts again from the top. */
  rows(): AsyncIterable<TableRow>;
}
