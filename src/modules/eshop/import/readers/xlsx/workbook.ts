import { posix } from 'node:path';
import {
  MAX_COLUMNS,
  MAX_INDEX_BYTES,
  MAX_RECORD_CHARACTERS,
  MAX_SHARED_STRINGS,
  MAX_UNPACKED_BYTES,
} from '../../import-limits.js';
import { BrokenFileError } from '../source-record.js';
import type { TableRow } from '../table/table.js';
import { TextStore } from '../text.store.js';
import { childOf, readElements, type XmlElement } from '../xml/xml-elements.js';
import { epochOf, type NumberFormat, numberFormat, plainNumber } from './number-format.js';
import { ZipArchive } from './zip-archive.js';

export interface Sheet {
  name: string;
  hidden: boolean;
  part: string;
}

interface Relation {
  id?: string;
  type: string;
  part: string;
}

/** Streams the cells of an .xlsx file as text. A formula gives the result that was saved with it. */
export class Workbook {
  readonly sheets: Sheet[] = [];
  private readonly strings = new TextStore();
  private readonly formats: NumberFormat[] = [];

  private constructor(private readonly zip: ZipArchive) {}

  static async open(path: string): Promise<Workbook> {
    const workbook = new Workbook(await ZipArchive.open(path));
    try {
      await workbook.load();
      return workbook;
    } catch (error) {
      workbook.close();
      throw error;
    }
  }

  /** Passes over rows that hold nothing. */
  async *rows({ part }: Sheet): AsyncGenerator<TableRow> {
    let line = 0;
    let allCharacters = 0;
    for await (const element of this.elements(part, 'SHEETDATA/ROW')) {
      line = Number(element.attributes.r) || line + 1;
      const { row, characters } = this.readRow(element, line);
      allCharacters += characters;
      if (allCharacters > MAX_UNPACKED_BYTES) {
        throw new BrokenFileError(
          `Line ${line}: the sheet's text is over the limit of ${MAX_UNPACKED_BYTES} characters.`,
        );
      }
      if (characters > 0) yield row;
    }
  }

  close(): void {
    this.strings.close();
    this.zip.close();
  }

  private readRow({ children }: XmlElement, line: number): { row: TableRow; characters: number } {
    const cells: string[] = [];
    const numbers: number[] = [];
    let position = -1;
    let characters = 0;
    for (const cell of children) {
      position = positionOf(cell.attributes.r) ?? position + 1;
      const text = this.textOf(cell).trim();
      if (text === '') continue;
      characters += text.length;
      if (position >= MAX_COLUMNS || characters > MAX_RECORD_CHARACTERS) {
        throw new BrokenFileError(
          `Line ${line}: the row is over the limit of ${MAX_COLUMNS} columns or ${MAX_RECORD_CHARACTERS} characters.`,
        );
      }
      while (cells.length < position) cells.push('');
      cells[position] = text;
      if ((cell.attributes.t ?? 'n') === 'n') numbers.push(position);
    }
    return { row: { line, cells, numbers }, characters };
  }

  private textOf(cell: XmlElement): string {
    const { t: type = 'n', s: style = '0' } = cell.attributes;
    if (type === 'inlineStr') return richText(childOf(cell, 'IS'));
    const value = childOf(cell, 'V')?.text ?? '';
    if (value === '') return type !== 'str' && childOf(cell, 'F') ? '#NOT_CALCULATED' : '';
    if (type === 's') return this.strings.get(Number(value)) ?? '#REF!';
    if (type === 'b') return String(value === '1' || value === 'true');
    return type === 'n' ? (this.formats[Number(style)] ?? plainNumber)(Number(value)) : value;
  }

  private async load(): Promise<void> {
    const main = (await this.relationsOf('')).find(({ type }) => type === 'officeDocument')?.part ?? 'xl/workbook.xml';
    const relations = await this.relationsOf(main);
    const partOf = (wanted: string): string | undefined => relations.find(({ type }) => type === wanted)?.part;

    let epoch = epochOf();
    for await (const { name, attributes } of this.index(main, 'WORKBOOK/WORKBOOKPR', 'SHEETS/SHEET')) {
      if (name === 'WORKBOOKPR') epoch = epochOf(attributes.date1904);
      const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
      const part = relations.find((relation) => relation.id === id && relation.type === 'worksheet')?.part;
      if (part) this.sheets.push({ name: attributes.name ?? '', hidden: /hidden/i.test(attributes.state ?? ''), part });
    }
    if (this.sheets.length === 0)
      throw new BrokenFileError('The file is a ZIP archive, but has no sheet of an .xlsx workbook.');

    const codes = new Map<string, string | undefined>();
    for await (const { name, attributes } of this.index(partOf('styles'), 'NUMFMTS/NUMFMT', 'CELLXFS/XF')) {
      const { numFmtId: id = '0', formatCode } = attributes;
      if (name === 'NUMFMT') codes.set(id, formatCode);
      else this.formats.push(numberFormat(id, codes.get(id), epoch));
    }

    for await (const item of this.elements(partOf('sharedStrings'), 'SST/SI')) {
      if (this.strings.add(richText(item)) < MAX_SHARED_STRINGS) continue;
      throw new BrokenFileError(`The workbook has more than the limit of ${MAX_SHARED_STRINGS} different texts.`);
    }
  }

  private async relationsOf(part: string): Promise<Relation[]> {
    const folder = posix.dirname(part);
    const list = posix.join(folder, '_rels', `${posix.basename(part)}.rels`);
    const relations: Relation[] = [];
    for await (const { attributes } of this.index(list, 'RELATIONSHIPS/RELATIONSHIP')) {
      const { Id: id, Type: type = '', Target: target = '' } = attributes;
      relations.push({ id, type: posix.basename(type), part: posix.resolve('/', folder, target).slice(1) });
    }
    return relations;
  }

  /** For a part whose content stays in memory. */
  private index(part: string | undefined, ...paths: string[]): AsyncGenerator<XmlElement> {
    if (part && (this.zip.sizeOf(part) ?? 0) > MAX_INDEX_BYTES) {
      throw new BrokenFileError(`The workbook's ${part} unpacks to more than the limit of ${MAX_INDEX_BYTES} bytes.`);
    }
    return this.elements(part, ...paths);
  }

  /** Each path is a parent's name and its child's. */
  private async *elements(part: string | undefined, ...paths: string[]): AsyncGenerator<XmlElement> {
    if (!part) return;
    yield* readElements(this.zip.readText(part), ({ name }, ancestors) =>
      paths.includes(`${ancestors.at(-1)}/${name}`),
    );
  }
}

/** `C7` is 2. */
function positionOf(reference?: string): number | undefined {
  const letters = /^[A-Z]{1,3}/.exec(reference ?? '')?.[0];
  return letters ? letters.split('').reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1 : undefined;
}

/** Joins a text's runs, without its phonetic hints. `_x000D_` is the format's way to write a control character. */
function richText(element?: XmlElement): string {
  const runs = element?.children.map((child) => (child.name === 'R' ? childOf(child, 'T') : child)) ?? [];
  const text = runs.map((run) => (run?.name === 'T' ? run.text : '')).join('');
  return text.replace(/_x([\dA-F]{4})_/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}
