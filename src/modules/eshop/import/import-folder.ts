import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Clock } from '../../../core/index.js';
import { BackendSettings } from '../../../settings/backend.settings.js';

/** Hidden files, an office suite's lock files, and uploads under way. */
const NOT_READY = /^[.~]|\.(part|filepart|crdownload|tmp)$/i;
const QUIET_MS = 2000;

export interface ClaimedFile {
  /** Unique, and sorted by the time of the claim. */
  name: string;
  path: string;
  arrivedAt: Date;
}

/** A file moves from `import/` to `import/working/`, where a new upload cannot replace it, and on to `done/` or `failed/`. */
@Injectable()
export class ImportFolder {
  readonly path: string;

  constructor(
    { DATA_DIR }: BackendSettings,
    private readonly clock: Clock,
  ) {
    this.path = resolve(DATA_DIR, 'import');
  }

  /** What an earlier run left unfinished, then new files from the oldest, so that the newest has the last word. */
  async *claimEach(): AsyncGenerator<ClaimedFile> {
    const working = join(this.path, 'working');
    await mkdir(working, { recursive: true });
    for (const { name, stats } of await listFiles(working)) {
      yield { name, path: join(working, name), arrivedAt: this.arrivalOf(stats) };
    }

    for (const { name, stats } of await listFiles(this.path)) {
      if (!(await isAtRest(join(this.path, name), stats))) continue;
      const claimed = uniqueName(name);
      await rename(join(this.path, name), join(working, claimed));
      yield { name: claimed, path: join(working, claimed), arrivedAt: this.arrivalOf(stats) };
    }
  }

  async moveAside({ name, path }: ClaimedFile, folder: 'done' | 'failed'): Promise<void> {
    await mkdir(join(this.path, folder), { recursive: true });
    await rename(path, join(this.path, folder, name));
  }

  removeDone(name: string): Promise<void> {
    return rm(join(this.path, 'done', name), { force: true });
  }

  /** From the time of its last change of any kind, which a copy cannot carry over from another machine's clock. */
  private arrivalOf({ ctimeMs }: Stats): Date {
    return new Date(this.clock.now().getTime() - Math.max(0, Date.now() - ctimeMs));
  }
}

async function listFiles(folder: string): Promise<{ name: string; stats: Stats }[]> {
  const files = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const stats = entry.isFile() && !NOT_READY.test(entry.name) && (await statIfPresent(join(folder, entry.name)));
    if (stats) files.push({ name: entry.name, stats });
  }
  return files.sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs || a.name.localeCompare(b.name));
}

/** A CSV that is still being copied in would read as a shorter one, with its last price cut. */
async function isAtRest(path: string, before: Stats): Promise<boolean> {
  const wait = Math.min(QUIET_MS, before.mtimeMs + QUIET_MS - Date.now());
  if (wait > 0) await sleep(wait);
  const after = await statIfPresent(path);
  return after?.size === before.size && after.mtimeMs === before.mtimeMs;
}

function statIfPresent(path: string): Promise<Stats | undefined> {
  return stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    return undefined;
  });
}

/** Keeps the end of a long name, so that the whole fits a file system's 255 bytes. */
function uniqueName(name: string): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  return `${time}-${randomBytes(3).toString('hex')}-${name.slice(-70).replace(/^\p{Cs}/u, '')}`;
}
