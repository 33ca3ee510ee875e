import type { Stats } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const QUIET_MS = 2000;
/** For a file that stops in the middle of a line, as a stalled upload does. */
const UNFINISHED_QUIET_MS = 15_000;
const POLL_MS = 250;

/** The length of the record that closes a ZIP archive. */
const TAIL_BYTES = 22;

/** Waits to see whether the file still grows. A CSV that does would read as a shorter one, with its last price cut. */
export async function isAtRest(path: string, before: Stats): Promise<boolean> {
  const age = Math.max(0, Date.now() - before.mtimeMs);
  const quiet = age < UNFINISHED_QUIET_MS && !(await looksFinished(path, before)) ? UNFINISHED_QUIET_MS : QUIET_MS;
  for (let wait = quiet - age; ; wait -= POLL_MS) {
    const after = await ifPresent(stat(path));
    if (after?.size !== before.size || after.mtimeMs !== before.mtimeMs) return false;
    if (wait <= 0) return true;
    await sleep(Math.min(wait, POLL_MS));
  }
}

async function looksFinished(path: string, { size }: Stats): Promise<boolean> {
  const file = await ifPresent(open(path));
  if (!file) return false;
  try {
    const { buffer, bytesRead } = await file.read(
      Buffer.alloc(TAIL_BYTES),
      0,
      TAIL_BYTES,
      Math.max(0, size - TAIL_BYTES),
    );
    const tail = buffer.toString('latin1', 0, bytesRead);
    return tail.startsWith('PK\x05\x06') || /([\r\n]|<\/SHOP>)$/.test(tail.replaceAll('\0', ''));
  } finally {
    await file.close();
  }
}

/** Undefined if the file has gone. */
export function ifPresent<T>(access: Promise<T>): Promise<T | undefined> {
  return access.catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    return undefined;
  });
}
