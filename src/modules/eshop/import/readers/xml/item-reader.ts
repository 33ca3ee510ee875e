import { MAX_COLUMNS } from '../../import-limits.js';
import { Columns, type Values } from '../columns/columns.js';
import type { Dialect } from '../columns/match-columns.js';
import { WEIGHTY_FIELDS } from '../columns/vocabulary.js';
import { BrokenFileError, type Reading, type SourceField } from '../source-record.js';
import type { XmlElement } from './xml-elements.js';

/** Elements whose children are markup in a text. */
const TEXTS = /DESCRIPTION$|NAME$|^PRODUCT$/;
const REMEMBERED_SHAPES = 500;

/** Reads an item's elements as a table's row is read, with paths such as `STOCK/AMOUNT` for headings. */
export class ItemReader<Extra extends string = never> {
  private readonly shapes = new Map<string, Columns<Extra>>();

  constructor(
    private readonly dialect: Dialect<SourceField | Extra>,
    /** The paths of the lists that the caller reads itself. */
    private readonly lists: ReadonlySet<string>,
    private readonly reading: Reading,
  ) {}

  read(item: XmlElement): { values: Values<Extra>; fault?: string } {
    const texts = new Map<string, string>();
    const repeated = new Set<string>();
    const collect = ({ children }: XmlElement, prefix: string): void => {
      for (const child of children) {
        const path = prefix + child.name;
        if (this.lists.has(path)) continue;
        const [first, text] = [texts.get(path), child.text.trim()];
        if (child.children.length > 0 && !TEXTS.test(child.name)) collect(child, `${path}/`);
        else if (!first) texts.set(path, text);
        else if (text && text !== first) repeated.add(path);
      }
    };
    collect(item, '');
    if (texts.size > MAX_COLUMNS) {
      throw new BrokenFileError(`Line ${item.line}: the limit is ${MAX_COLUMNS} different elements in an item.`);
    }

    const columns = this.columnsFor([...texts.keys()]);
    const twice = [...columns.fields].find(([field, { text }]) => repeated.has(text) && WEIGHTY_FIELDS.has(field));
    return {
      values: columns.read([...texts.values()], item.line),
      fault: twice && `It has two different ${twice[1].text}s.`,
    };
  }

  private columnsFor(paths: string[]): Columns<Extra> {
    const shape = paths.join();
    if (this.shapes.size > REMEMBERED_SHAPES) this.shapes.clear();
    if (!this.shapes.has(shape)) this.shapes.set(shape, new Columns(paths, this.dialect, this.reading));
    return this.shapes.get(shape)!;
  }
}
