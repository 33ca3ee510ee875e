import type { INestApplicationContext } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import { NamedLocks } from '../../database/connections.js';
import { Database } from '../../database/database.js';
import { LockStore, newTicket } from '../../locks/lock.store.js';
import { messageOf } from '../../runtime/errors.js';

/** Takes each layer of a lock, and sees that a rival is kept out. */
export async function lockProblems(app: INestApplicationContext): Promise<string[]> {
  const name = `orloj.check.${randomUUID()}`;
  const layers = {
    'Named locks fail': () => tryNamedLock(app.get(NamedLocks), app.get(Database), name),
    'The locks table fails': () => tryTable(app.get(LockStore), name),
  };
  const problems: string[] = [];
  for (const [failure, attempt] of Object.entries(layers)) {
    await attempt().catch((error: unknown) => problems.push(`${failure}: ${messageOf(error)}`));
  }
  return problems;
}

async function tryNamedLock(locks: NamedLocks, { sql }: Database, name: string): Promise<void> {
  if (!(await locks.take(name))) throw new Error('a free lock could not be taken.');
  try {
    const isSeen = (await locks.holderOf(name, sql)) === locks.heldOn(name);
    const rival = await sql.selectValue('SELECT IF(GET_LOCK(?, 0), RELEASE_LOCK(?) + 1, 0)', [
      locks.keyOf(name),
      locks.keyOf(name),
    ]);
    if (!isSeen || rival !== 0) {
      throw new Error(
        'they do not hold across connections. Does a proxy share connections, or spread them over servers?',
      );
    }
  } finally {
    await locks.release(name);
  }
}

async function tryTable(store: LockStore, name: string): Promise<void> {
  const [first, rival] = [newTicket(name, 10_000, 'check'), newTicket(name, 10_000, 'check')];
  try {
    if (!(await store.take(first)) || (await store.take(rival))) throw new Error('its rows do not keep a rival out.');
  } finally {
    for (const ticket of [first, rival]) await store.remove(ticket);
  }
}
