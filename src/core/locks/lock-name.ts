import { assertKey } from '../runtime/validation.js';

/** Tasks' guards share the locks' table, under names that no lock may have. */
export const GUARD_PREFIX = 'cron#';

export function assertLockName(what: string, name: string): void {
  assertKey(what, name);
  if (!name.startsWith(GUARD_PREFIX)) return;
  throw new RangeError(
    `${what} cannot start with '${GUARD_PREFIX}', as '${name}' does. That is kept for tasks' guards.`,
  );
}
