export const MAX_KEY_LENGTH = 191;

/** MySQL ignores trailing spaces in a key and may cut a long one short, so two names could become one row. */
export function assertKey(what: string, key: string, maxLength: number = MAX_KEY_LENGTH): void {
  if (typeof key !== 'string' || key === '' || key.length > maxLength || key.endsWith(' ')) {
    const shown = String(key).slice(0, 60);
    throw new RangeError(`${what} must have 1 to ${maxLength} characters and no trailing space, unlike '${shown}'.`);
  }
  // Each would be stored as the same replacement character.
  if (/\p{Surrogate}/u.test(key)) throw new RangeError(`${what} has half of a surrogate pair: ${JSON.stringify(key)}.`);
}
