const DEEPEST = 100;

type Fields = Record<string, unknown>;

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

// Every push passes here, so the common values are answered first.
function lossIn(given: unknown, restored: unknown, depth: number): Loss | undefined {
  if (isScalar(given)) return undefined;
  if (typeof given === 'number' || given === undefined) return lost(`is ${given}, which JSON would turn into null`);
  const isArray = Array.isArray(given);
  if (typeof (given as { toJSON?: unknown }).toJSON === 'function') {
    if (classOf(given) === classOf(restored) && JSON.stringify(given) === JSON.stringify(restored)) return undefined;
    return lost(`would not come back as the ${classOf(given)} that it is`);
  }
  if (!isArray && !keepsDataInFields(given, restored))
    return lost(`is of the type ${classOf(given)}, which JSON cannot hold`);
  if (depth === DEEPEST) return lost(`is nested more than ${DEEPEST} levels deep`);
  return isArray ? lossInItems(given, restored, depth + 1) : lossInFields(given as Fields, restored, depth + 1);
}

function lossInItems(given: unknown[], restored: unknown, depth: number): Loss | undefined {
  for (let index = 0; index < given.length; index++) {
    const loss = lossIn(given[index], Array.isArray(restored) ? restored[index] : undefined, depth);
    if (loss) return within(String(index), loss);
  }
  return undefined;
}

function lossInFields(given: Fields, restored: unknown, depth: number): Loss | undefined {
  const copy = typeof restored === 'object' ? (restored as Fields | null) : null;
  for (const key of Object.keys(given)) {
    const value = given[key];
    if (value === undefined) continue;
    const field = copy?.[key];
    // class-transformer passes over a key that its target inherits a method by.
    const isPassedOver = copy && (key === '__proto__' || typeof field === 'function') && !Object.hasOwn(copy, key);
    const loss = isPassedOver ? lost('is a reserved name, and would be dropped') : lossIn(value, field, depth);
    if (loss) return within(key, loss);
  }
  return undefined;
}

function isScalar(value: unknown): boolean {
  return typeof value === 'string' || typeof value === 'boolean' || value === null || Number.isFinite(value);
}

/** A Map, an Error or a typed array does not, and nor does an instance whose fields are all private. */
function keepsDataInFields(given: unknown, restored: unknown): boolean {
  if (Object.getPrototypeOf(given) === Object.prototype) return true;
  if (Object.prototype.toString.call(given) !== '[object Object]') return false;
  const name = classOf(given);
  return name === 'Object' || name === classOf(restored) || Object.keys(given as object).length > 0;
}

/** By name, because a value may come from another realm. */
function classOf(value: unknown): string | undefined {
  if (value === null || value === undefined) return undefined;
  return (Object.getPrototypeOf(value) as object | null)?.constructor?.name ?? 'Object';
}

function lost(what: string): Loss {
  return { path: [], what };
}

function within(key: string, { path, what }: Loss): Loss {
  return { path: [key, ...path], what };
}
