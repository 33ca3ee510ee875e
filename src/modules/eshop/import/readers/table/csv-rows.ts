import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { MAX_RECORD_CHARACTERS } from '../../import-limits.js';
import { BrokenFileError } from '../source-record.js';
import type { CsvCandidate } from './csv-header.js';
import type { TableRow } from './table.js';

interface ParsedRow {
  record: string[];
  raw: string;
}

const LINE_BREAKS = /\r\n|\r|\n/g;

/** Streams the rows below the header. */
export async function* readCsvRows(texts: AsyncIterable<string>, header: CsvCandidate): AsyncGenerator<TableRow> {
  let line = header.nextLine;
  let pendingCharacters = 0;

  // csv-parse's own limit does not count delimiters, so a line of nothing else would grow without end.
  async function* limitedText(): AsyncGenerator<string> {
    let skip = header.end;
    for await (const text of texts) {
      if (pendingCharacters > MAX_RECORD_CHARACTERS) {
        const limit = `the limit of ${MAX_RECORD_CHARACTERS} characters`;
        throw new BrokenFileError(
          `Line ${line}: the row is longer than ${limit}, or has a quote that is never closed.`,
        );
      }
      pendingCharacters += text.length;
      yield text.slice(skip);
      skip = 0;
    }
  }

  function take(parsed: ParsedRow): TableRow {
    if (swallowedLines(parsed)) throw unclosedQuote(line);
    // With `relax_quotes`, a cell keeps its quotes if a space follows the closing one.
    const cells = parsed.record.map((cell) => cell.replace(/^"(.*)" +$/, '$1').trim());
    const row = { line, cells, raw: parsed.raw };
    line += parsed.record.reduce((lines, cell) => lines + (cell.match(LINE_BREAKS)?.length ?? 0), 1);
    pendingCharacters = 0;
    return row;
  }

  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    ltrim: true,
    raw: true,
    // The library's types do not know that `raw` changes what this is given.
    on_record: take as never,
  });
  try {
    yield* pipeline(limitedText, parser, () => {}) as AsyncIterable<TableRow>;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw error.code === 'CSV_QUOTE_NOT_CLOSED'
      ? unclosedQuote(line)
      : new BrokenFileError(`Line ${line}: ${error.message}`);
  }
}

/** `relax_quotes` lets `24" screen` through, but it would also let a quote left open swallow the rows up to the next one. */
function swallowedLines({ record, raw }: ParsedRow): boolean {
  return record.some(
    (cell) => cell.startsWith('"') && /[\r\n]/.test(cell) && !raw.includes(cell.replaceAll('"', '""')),
  );
}

function unclosedQuote(line: number): BrokenFileError {
  return new BrokenFileError(
    `Line ${line}: a quote is never closed. The file is cut off, or the quote is a stray one.`,
  );
}
