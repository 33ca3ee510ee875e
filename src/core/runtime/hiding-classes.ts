import { Exclude, Expose, Transform } from 'class-transformer';
// @ts-expect-error class-transformer has no types at this path, and no other way to its decorators' records.
import * as storage from 'class-transformer/cjs/storage.js';
import { isObject } from './is-object.js';

type Records = Partial<Record<'_excludeMetadatas' | '_exposeMetadatas' | '_transformMetadatas', Map<object, unknown>>>;

const DEEPEST = 100;

const { defaultMetadataStorage: records } = storage as { defaultMetadataStorage: Records };

function isDecorated(type: object): boolean {
  return [records._excludeMetadatas, records._exposeMetadatas, records._transformMetadatas].some((it) => it?.has(type));
}

/** False where a bundler has given the app another copy of the library, whose records cannot be seen from here. */
const seesDecorators = [Exclude(), Expose(), Transform(Boolean)].every((decorate) => {
  class Probe {}
  decorate(Probe.prototype, 'field');
  return isDecorated(Probe);
});

const verdicts = new WeakMap<object, boolean>();

/** Whether `publicView` might hide any part of a value. Asking costs a small share of what making the view does. */
export function mayHideFields(value: unknown, depth: number = 0): boolean {
  if (!isObject(value) || value instanceof Date) return false;
  if (depth === DEEPEST || 'toJSON' in value || mayHide(Object.getPrototypeOf(value) as object | null)) return true;
  const parts = Object.values(value);
  const hasUnlisted = !Array.isArray(value) && Object.getOwnPropertyNames(value).length > parts.length;
  return hasUnlisted || parts.some((part) => mayHideFields(part, depth + 1));
}

function mayHide(prototype: object | null): boolean {
  if (!prototype) return !seesDecorators;
  let verdict = verdicts.get(prototype);
  if (verdict === undefined) {
    // What a Map, a Set or a setter is given is not among its fields.
    const accessors = Object.entries(Object.getOwnPropertyDescriptors(prototype));
    const isOpaque = Symbol.toStringTag in prototype || accessors.some(([name, it]) => it.set && name !== '__proto__');
    verdict =
      isOpaque || isDecorated(prototype.constructor) || mayHide(Object.getPrototypeOf(prototype) as object | null);
    verdicts.set(prototype, verdict);
  }
  return verdict;
}
