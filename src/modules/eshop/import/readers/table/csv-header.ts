import { parse } from 'csv-parse/sync';
import { MAX_LINES_ABOVE_HEADER } from '../../import-limits.js';
import type { SourceSettings } from '../../source/source-settings.js';
import { readText, undecodable } from '../read-text.js';
import { readCsvRows } from './csv-rows.js';
import { type Candidate, findHeader } from './find-header.js';
import type { Table } from './table.js';

const DELIMITERS = [',', ';', '\t', '|'];
/** A spreadsheet's headings may have line breaks in them. */
const MAX_HEADER_LINES = 20;

export interface CsvCandidate extends Candidate {
  delimiter: string;
  /** Where the rows below it start in the text, and on which line. */
  end: number;
  nextLine: number;
}

export function openCsv(path: string, head: string, source: SourceSettings): Table {
  const header = findHeader(candidatesIn(head, source), source);
  return { kind: 'csv', header, delimiter: header.delimiter, rows: () => readCsvRows(readText(path, source), header) };
}

/** Each of the first lines under each delimiter, from the one that splits it most. */
function* candidatesIn(head: string, source: SourceSettings): Generator<CsvCandidate> {
  const lines = head.split(/(?<=\n|\r(?!\n))/, MAX_LINES_ABOVE_HEADER + MAX_HEADER_LINES);
  let start = 0;
  for (const [index, line] of lines.slice(0, MAX_LINES_ABOVE_HEADER + 1).entries()) {
    if (line.includes('\0')) throw undecodable(source);
    const taken = lines.slice(index, index + spanOf(lines.slice(index, index + MAX_HEADER_LINES)));
    const text = taken.join('');
    const place = { line: index + 1, nextLine: index + 1 + taken.length, end: start + text.length };
    yield* DELIMITERS.map((delimiter) => ({ ...place, delimiter, cells: split(text, delimiter) })).sort(
      (a, b) => b.cells.length - a.cells.length,
    );
    start += line.length;
  }
}

/** How many of the lines it takes to close the quotes that the first one opens. */
function spanOf(lines: string[]): number {
  let quotes = 0;
  return lines.findIndex((line) => (quotes += line.split('"').length - 1) % 2 === 0) + 1 || 1;
}

function split(text: string, delimiter: string): string[] {
  try {
    const [cells = [], ...more] = parse(text, { delimiter, relax_quotes: true, ltrim: true });
    return more.length === 0 ? cells.map((cell) => cell.trim()) : [];
  } catch {
    return []; // a title may hold a stray quote
  }
}
