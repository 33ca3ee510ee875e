const DEEPEST = 100;

interface Loss {
  readonly path: string[];
  readonly what: string;
}

/**
 * Says what part of a value would not survive being stored as JSON, if any. `restored` is what a class has made of
 * that JSON, since `@Type` can bring a date back. It is left out where the JSON is only parsed.
 */
export function findJsonLoss(given: unknown, restored?: unknown): string | undefined {
  const loss = lossIn(given, restored, 0);
  return loss && `${loss.path.slice(0, 10).join('.') || 'the value'} ${loss.what}`;
}

function lossIn(given: unknown, restored: unknown, depth: number): Loss | undefined {
  if (typeof given === 'string' || typeof given === 'boolean' || given === null || Number.isFinite(given))
    return undefined;
  if (typeof given === 'number' || given === undefined) return lost(`is ${given}, which JSON would turn into null`);
  if (typeof (given as { toJSON?: unknown }).toJSON === 'function') {
    if (classOf(given) === classOf(restored) && JSON.stringify(given) === JSON.stringify(restored)) return undefined;
    return lost(`would not come back as the ${classOf(given)} that it is`);
  }
  if (typeof given !== 'object' || !keepsDataInFields(given, restored)) {
    return lost(`is of the type ${classOf(given)}, which JSON cannot hold`);
  }
  if (depth === DEEPEST) return lost(`is nested more than ${DEEPEST} levels deep`);

  const isArray = Array.isArray(given);
  const copy = typeof restored === 'object' ? (restored as Record<string, unknown> | null) : null;
  for (const key of isArray ? given.keys() : Object.keys(given)) {
    const value = (given as Record<string, unknown>)[key];
    if (value === undefined && !isArray) continue;
    // class-transformer passes over a key that its target inherits a method by.
    const isPassedOver = copy && (key === '__proto__' || typeof copy[key] === 'function') && !Object.hasOwn(copy, key);
    const loss = isPassedOver
      ? lost('is a reserved name, and would be dropped')
      : lossIn(value, copy?.[key], depth + 1);
    if (loss) return { ...loss, path: [String(key), ...loss.path] };
  }
  return undefined;
}

/** A Map, an Error or a typed array does not, and nor does an instance whose fields are all private. */
function keepsDataInFields(given: object, restored: unknown): boolean {
  if (Array.isArray(given)) return true;
  if (Object.prototype.toString.call(given) !== '[object Object]') return false;
  const name = classOf(given);
  return name === 'Object' || name === classOf(restored) || Object.keys(given).length > 0;
}

/** By name, because a value may come from another realm. */
function classOf(value: unknown): string | undefined {
  if (value === null || value === undefined) return undefined;
  return (Object.getPrototypeOf(value) as object | null)?.constructor?.name ?? 'Object';
}

function lost(what: string): Loss {
  return { path: [], what };
}
