import { instanceToPlain } from 'class-transformer';

/** A value as it may leave the process: plain data, without the fields that its classes mark `@Exclude`. */
export function publicView(value: unknown): unknown {
  const text = JSON.stringify(value, withoutExcluded);
  return text === undefined ? undefined : JSON.parse(text);
}

// A `toJSON` counts where it gives one value, as a decimal's does. One that gives an object could hold anything.
function withoutExcluded(this: Record<string, unknown>, key: string, json: unknown): unknown {
  if (typeof json === 'bigint') return String(json);
  if (typeof json !== 'object' || json === null) return json;
  const original = this[key] as object;
  const isPlain = Array.isArray(original) || original.constructor?.name === 'Object';
  return isPlain ? json : instanceToPlain(original, { enableCircularCheck: true });
}
