import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Injectable } from '@nestjs/common';
import { Clock } from '../../../core/index.js';
import { BackendSettings } from '../../../settings/backend.settings.js';
import { ifPresent, isAtRest } from './is-at-rest.js';
import { DEFAULT_SOURCE } from './source/source-settings.js';

/** Hidden files, an office suite's lock files, and uploads under way. */
const NOT_READY = /^[.~]|\.(part|filepart|crdownload|tmp)$/i;
/** A file that came through the upload route, and so is known to be whole. */
const UPLOADED = /^upload-[\da-f]{8}-/;
const SOURCE_IN_NAME = /^\w+-[\da-f]{6}@([\w-]+)@/;
const ABANDONED_UPLOAD_MS = 24 * 3_600_000;

export type Shelf = 'done' | 'failed';

export interface ClaimedFile {
  /** Unique, and sorted by the time of the claim. */
  name: string;
  path: string;
  source: string;
  size: number;
  arrivedAt: Date;
}

interface ListedFile {
  name: string;
  path: string;
  stats: Stats;
}

/** A file moves from its source's inbox to `import/working/`, where a new one cannot replace it, and on to a shelf. */
@Injectable()
export class ImportFolder {
  readonly path: string;
  /** Where the upload route receives files. */
  readonly uploads: string;

  constructor(
    { DATA_DIR }: BackendSettings,
    private readonly clock: Clock,
  ) {
    this.path = resolve(DATA_DIR, 'import');
    this.uploads = join(this.path, '.uploads');
  }

  /** What an earlier run left unfinished, then new files from the oldest, so that the newest has the last word. */
  async *claimEach(sources: string[], onStillGrowing: (name: string) => void): AsyncGenerator<ClaimedFile> {
    const working = join(this.path, 'working');
    await mkdir(working, { recursive: true });
    for (const file of (await listFiles(working)).sort(byAge)) yield this.describe(file);

    const waiting: (ListedFile & { source: string })[] = [];
    for (const source of sources)
      for (const file of await listFiles(this.inboxOf(source))) waiting.push({ ...file, source });
    for (const { name, path, stats, source } of waiting.sort(byAge)) {
      if (UPLOADED.test(name) || (await isAtRest(path, stats))) {
        const claimed = uniqueName(name, source);
        await rename(path, join(working, claimed));
        yield this.describe({ name: claimed, path: join(working, claimed), stats });
      } else onStillGrowing(name);
    }
  }

  async createInbox(source: string): Promise<string> {
    await mkdir(this.inboxOf(source), { recursive: true });
    return this.inboxOf(source);
  }

  /** Puts an upload in its source's inbox. Answers its name there, with which its claimed name will end. */
  async deliver(path: string, originalName: string, source: string): Promise<string> {
    const safe = `upload-${randomBytes(4).toString('hex')}-${originalName.slice(-40).replace(/[^\p{L}\p{N}.-]/gu, '_')}`;
    const name = NOT_READY.test(safe) ? `${safe}_` : safe;
    await rename(path, join(await this.createInbox(source), name));
    return name;
  }

  async moveAside({ name, path }: ClaimedFile, shelf: Shelf): Promise<void> {
    await mkdir(join(this.path, shelf), { recursive: true });
    await rename(path, join(this.path, shelf, name));
  }

  /** A writer that had only stalled goes on writing to the file wherever it has been moved. */
  async takeBackIfGrown(name: string, shelf: Shelf, size: number): Promise<void> {
    const path = join(this.path, shelf, name);
    const stats = await ifPresent(stat(path));
    if (stats && stats.size > size) await rename(path, join(await this.createInbox(sourceOf(name)), name));
  }

  removeDone(name: string): Promise<void> {
    return rm(join(this.path, 'done', name), { force: true });
  }

  /** Removes what killed processes left. */
  async sweepUploads(): Promise<void> {
    for (const { path, stats } of await listFiles(this.uploads)) {
      if (stats.mtimeMs < Date.now() - ABANDONED_UPLOAD_MS) await rm(path, { force: true });
    }
  }

  private inboxOf(source: string): string {
    return source === DEFAULT_SOURCE ? this.path : join(this.path, source);
  }

  private describe({ name, path, stats: { size, ctimeMs } }: ListedFile): ClaimedFile {
    // The time of its last change of any kind, which a copy cannot carry over from another machine's clock.
    const arrivedAt = new Date(this.clock.now().getTime() - Math.max(0, Date.now() - ctimeMs));
    return { name, path, source: sourceOf(name), size, arrivedAt };
  }
}

async function listFiles(folder: string): Promise<ListedFile[]> {
  const files = [];
  for (const entry of (await ifPresent(readdir(folder, { withFileTypes: true }))) ?? []) {
    const path = join(folder, entry.name);
    const stats = entry.isFile() && !NOT_READY.test(entry.name) && (await ifPresent(stat(path)));
    if (stats) files.push({ name: entry.name, path, stats });
  }
  return files;
}

function byAge(a: ListedFile, b: ListedFile): number {
  return a.stats.mtimeMs - b.stats.mtimeMs || a.name.localeCompare(b.name);
}

/** Keeps the end of a long name, so that the whole fits a file system's 255 bytes. */
function uniqueName(name: string, source: string): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  const joint = source === DEFAULT_SOURCE ? '-' : `@${source}@`;
  return `${time}-${randomBytes(3).toString('hex')}${joint}${name.slice(-60).replace(/^\p{Cs}/u, '')}`;
}

function sourceOf(claimedName: string): string {
  return SOURCE_IN_NAME.exec(claimedName)?.[1] ?? DEFAULT_SOURCE;
}
