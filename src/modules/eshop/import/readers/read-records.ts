import { open } from 'node:fs/promises';
import { readHead } from './read-text.js';
import { BrokenFileError, type Reading, type SourceRecord } from './source-record.js';
import { openCsv } from './table/csv-header.js';
import { readTable } from './table/read-table.js';
import { readWorkbook } from './table/read-workbook.js';
import { readXml } from './xml/read-xml.js';

const ZIP = '504b0304';
const OLD_OFFICE = 'd0cf11e0';

/** Streams a product file of any format, told by its content and not by its name. Throws `BrokenFileError`. */
export async function* readRecords(path: string, reading: Reading): AsyncGenerator<SourceRecord> {
  const signature = await signatureOf(path);
  if (signature === ZIP) return yield* readWorkbook(path, reading);
  if (signature === OLD_OFFICE) {
    throw new BrokenFileError('The file is an old .xls workbook, or has a password. Save it as .xlsx with none.');
  }
  const head = await readHead(path, reading.source);
  if (head.trim() === '') throw new BrokenFileError('The file is empty.');
  if (head.trimStart().startsWith('<')) return yield* readXml(path, reading);
  yield* readTable(openCsv(path, head, reading.source), reading);
}

async function signatureOf(path: string): Promise<string> {
  const file = await open(path);
  try {
    return (await file.read(Buffer.alloc(4), 0, 4, 0)).buffer.toString('hex');
  } finally {
    await file.close();
  }
}
