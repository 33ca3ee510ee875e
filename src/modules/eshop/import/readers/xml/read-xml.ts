import { readText } from '../read-text.js';
import { BrokenFileError, type Reading, type SourceRecord } from '../source-record.js';
import { heurekaReader } from './heureka.reader.js';
import { shoptetReader } from './shoptet.reader.js';
import { childOf, readElements, type XmlElement } from './xml-elements.js';

/** Heureka, Zboží.cz and Shoptet all put `SHOPITEM`s in a `SHOP`. The first item tells whose the file is. */
export async function* readXml(path: string, reading: Reading): AsyncGenerator<SourceRecord> {
  let read: ((item: XmlElement) => SourceRecord[]) | undefined;
  for await (const item of readElements(readText(path, reading.source), isItem)) {
    if (!read) {
      const has = (...names: string[]): boolean => names.some((name) => childOf(item, name));
      const isShoptet = has('CODE', 'VARIANTS', 'NAME') && !has('ITEM_ID', 'PRODUCTNAME', 'PRODUCT');
      reading.format = isShoptet ? 'shoptet-xml' : 'heureka-xml';
      read = isShoptet ? shoptetReader(reading) : heurekaReader(reading);
    }
    yield* read(item);
  }
}

function isItem({ name, line }: XmlElement, ancestors: readonly string[]): boolean {
  if (ancestors.length === 0 && name !== 'SHOP') {
    throw new BrokenFileError(
      `Line ${line}: a Heureka or Shoptet file starts with <SHOP>, and this one with <${name}>.`,
    );
  }
  if (name === 'SHOPITEM' && ancestors.length > 1) {
    throw new BrokenFileError(`Line ${line}: a SHOPITEM must stand directly in <SHOP>.`);
  }
  return name === 'SHOPITEM';
}
