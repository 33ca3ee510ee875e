import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { ZipFile } from 'yazl';
import { interpretRecord } from '../../../src/modules/eshop/import/interpret/interpret-record.js';
import { readRecords } from '../../../src/modules/eshop/import/readers/read-records.js';
import { BrokenFileError } from '../../../src/modules/eshop/import/readers/source-record.js';
import type { Reading } from '../../../src/modules/eshop/import/readers/source-record.js';
import type { SourceSettings } from '../../../src/modules/eshop/import/source/source-settings.js';
import { createTempDir } from '../../support/cleanup.js';

type Content = string | Buffer;
type Settings = Omit<SourceSettings, 'name'>;

export async function readFile(content: Content, settings: Settings = {}) {
  const path = join(createTempDir(), 'products');
  writeFileSync(path, content);
  const reading: Reading = { source: { name: 'default', ...settings }, ignored: new Set() };
  const records: any[] = [];
  for await (const record of readRecords(path, reading)) {
    records.push(interpretRecord(record, reading.source, 'Europe/Prague'));
  }
  return { records, format: reading.format, ignored: [...reading.ignored] };
}

export const read = async (content: Content, settings?: Settings) => (await readFile(content, settings)).records;

/** Each record's variant, or why it is rejected. */
export const variants = async (content: Content, settings?: Settings) =>
  (await read(content, settings)).map(({ variant, reason }) => variant ?? reason);

export const rejections = async (content: Content) =>
  (await read(content)).filter(({ reason }) => reason).map(({ source, reason }) => `${source.line}: ${reason}`);

export async function refusal(content: Content, settings?: Settings): Promise<string> {
  const error = await read(content, settings).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(BrokenFileError);
  return error.message;
}

/** A text, a number, a number with its format, a cell's own attributes and XML, or a gap. */
type Cell = string | number | [number, string] | { attributes: string; xml: string } | null;

/** An .xlsx file. A sheet whose name starts with a dot is hidden. `parts` replace or add to those that it writes. */
export function workbook(sheets: Record<string, Cell[][]>, parts: Record<string, string> = {}): Promise<Buffer> {
  const strings: string[] = [];
  const formats = ['General'];
  const cell = (value: Cell, at: string) => {
    if (value === null) return '';
    if (typeof value === 'string') return `<c r="${at}" t="s"><v>${strings.push(value) - 1}</v></c>`;
    if (typeof value === 'number') return `<c r="${at}"><v>${value}</v></c>`;
    if (Array.isArray(value)) return `<c r="${at}" s="${formats.push(value[1]) - 1}"><v>${value[0]}</v></c>`;
    return `<c r="${at}" ${value.attributes}>${value.xml}</c>`;
  };
  const each = <T>(items: T[], write: (item: T, n: number) => string) => items.map(write).join('');
  const relation = (id: string, type: string) =>
    `<Relationship Id="${id}" Type="urn:test/${type}" Target="${id}.xml"/>`;
  const names = Object.keys(sheets);
  const files: Record<string, string> = {};
  for (const [n, rows] of Object.values(sheets).entries()) {
    const row = (cells: Cell[], r: number) =>
      `<row r="${r + 1}">${each(cells, (value, c) => cell(value, String.fromCharCode(65 + c) + (r + 1)))}</row>`;
    files[`xl/sheet${n}.xml`] = `<worksheet><sheetData>${each(rows, row)}</sheetData></worksheet>`;
  }
  const sheet = (name: string, n: number) =>
    `<sheet name="${name}" state="${name.startsWith('.') ? 'hidden' : 'visible'}" r:id="sheet${n}"/>`;
  Object.assign(files, {
    '_rels/.rels': `<Relationships>${relation('xl/workbook', 'officeDocument')}</Relationships>`,
    'xl/workbook.xml': `<workbook xmlns:r="urn:test"><sheets>${each(names, sheet)}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${each(names, (_, n) => relation(`sheet${n}`, 'worksheet'))}
      ${relation('styles', 'styles')}${relation('strings', 'sharedStrings')}</Relationships>`,
    'xl/strings.xml': `<sst>${each(strings, (text) => `<si><t>${text}</t></si>`)}</sst>`,
    'xl/styles.xml': `<styleSheet>
      <numFmts>${each(formats, (code, n) => `<numFmt numFmtId="${164 + n}" formatCode='${code}'/>`)}</numFmts>
      <cellXfs>${each(formats, (_, n) => `<xf numFmtId="${164 + n}"/>`)}</cellXfs></styleSheet>`,
    ...parts,
  });
  const zip = new ZipFile();
  for (const [name, content] of Object.entries(files)) zip.addBuffer(Buffer.from(content), name);
  zip.end();
  return buffer(zip.outputStream);
}
