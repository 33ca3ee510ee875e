import { isDeepStrictEqual, types } from 'node:util';
import type { Driver } from 'typeorm';
import type { Column } from './entity-shape.js';

/** What a column held when its row was last read or written. An object is copied, so that a change in place shows. */
export class StoredValue {
  private readonly sent: unknown;
  private readonly contents: unknown;

  constructor(
    readonly value: unknown,
    private readonly column: Column,
    private readonly driver: Driver,
  ) {
    if (!isObject(value)) return;
    this.sent = this.asSent(value);
    if (column.transformer) this.contents = contentsOf(value);
  }

  matches(value: unknown): boolean {
    const isSame = Object.is(value, this.value);
    if (isSame && !isObject(value)) return true;
    const sent = this.asSent(value);
    if (isDeepStrictEqual(sent, isObject(this.value) ? this.sent : this.asSent(this.value))) return true;
    // A transformer that encrypts or salts never answers the same twice, so only the object itself can tell.
    const isRandom = (): boolean => !isDeepStrictEqual(sent, this.asSent(value));
    return isSame && isDeepStrictEqual(contentsOf(value), this.contents) && isRandom();
  }

  /** The value as the database gets it. A function stands for SQL. */
  private asSent(value: unknown): unknown {
    if (value === undefined || typeof value === 'function') return value;
    return contentsOf(this.driver.preparePersistentValue(value, this.column));
  }
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** A deep copy of all that a value shows. `structuredClone` refuses some classes' instances and empties others. */
function contentsOf(value: unknown, parents: readonly unknown[] = []): unknown {
  if (!isObject(value)) return value;
  if (parents.includes(value)) return undefined;
  if (types.isDate(value)) return [value.getTime()];
  if (types.isUint8Array(value)) return Buffer.from(value);
  const { toJSON, toString } = value as { toJSON?: () => unknown; toString?: () => unknown };
  const shown = [toJSON, toString].map((method) => (typeof method === 'function' ? method.call(value) : undefined));
  const parts = Symbol.iterator in value ? [...(value as Iterable<unknown>)] : [...Object.entries(value), ...shown];
  const path = [...parents, value];
  return parts.map((part) => contentsOf(part, path));
}
