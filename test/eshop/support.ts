import { mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { SaxesParser } from 'saxes';
import { onCleanup, waitFor } from '../support/index.js';
import type { TestDatabase } from '../support/index.js';

/** Backdated, so that the import does not wait to see whether the file still grows. */
export function dropFile(dataDir: string, name: string, content: string | Buffer, secondsAgo = 60): string {
  const path = join(dataDir, 'import', name);
  const time = Date.now() / 1000 - secondsAgo;
  mkdirSync(join(dataDir, 'import'), { recursive: true });
  writeFileSync(path, content);
  utimesSync(path, time, time);
  return path;
}

/** A CSV whose rows have all that both feeds need. */
export function catalogue(count: number, price = 10): string {
  const row = (n: number) => `S${n},Item ${n},${price},Things,https://shop.test/${n},https://shop.test/${n}.jpg\n`;
  return `sku,name,price,category,url,image_url\n${Array.from({ length: count }, (_, n) => row(n)).join('')}`;
}

/** Each item's leaf elements by name. Throws on anything that is not well-formed XML 1.0. */
export function parseFeed(xml: string): Record<string, string>[] {
  const parser = new SaxesParser({ xmlns: true });
  const items: Record<string, string>[] = [];
  let item: Record<string, string> = {};
  let text = '';
  parser.on('opentag', ({ name }) => {
    if (name === 'SHOPITEM' || name === 'item') items.push((item = {}));
    text = '';
  });
  parser.on('text', (more) => (text += more));
  parser.on('closetag', ({ name }) => {
    if (text.trim()) item[name] = text;
    text = '';
  });
  parser.write(xml).close();
  return items;
}

/** Runs statements in a transaction that stays open, to stop the backend at a known point. */
export async function holdOpen(database: TestDatabase, ...statements: string[]) {
  const connection = await createConnection(database.url);
  onCleanup(() => connection.destroy());
  await connection.beginTransaction();
  for (const sql of statements) await connection.query(sql);
  return {
    /** Waits for a statement of the backend to be under way, which here means blocked. */
    blocking: (pattern: string) =>
      waitFor(async () => {
        const query =
          'SELECT 1 FROM information_schema.PROCESSLIST WHERE db = ? AND info LIKE ? AND id <> CONNECTION_ID()';
        return (await database.query(query, [database.name, pattern])).length;
      }),
    async commit() {
      await connection.commit();
      await connection.end();
    },
  };
}
