import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { MAX_UNPACKED_BYTES, MAX_WORKBOOK_PARTS } from '../../import-limits.js';
import { BrokenFileError } from '../source-record.js';

/** A workbook's parts. yauzl stops a part that unpacks to more than it declares, so the limits can be checked at once. */
export class ZipArchive {
  private readonly parts = new Map<string, Entry>();

  private constructor(private readonly zip: ZipFile) {}

  static async open(path: string): Promise<ZipArchive> {
    const archive = new ZipArchive(await openPromise(path, { autoClose: false }).catch(rethrow));
    try {
      await archive.list();
      return archive;
    } catch (error) {
      archive.close();
      rethrow(error);
    }
  }

  /** Unpacked, or undefined if there is no such part. */
  sizeOf(name: string): number | undefined {
    return this.parts.get(name.toLowerCase())?.uncompressedSize;
  }

  async *readText(name: string): AsyncGenerator<string> {
    const entry = this.parts.get(name.toLowerCase());
    if (!entry) throw new BrokenFileError(`The file is a ZIP archive but no .xlsx workbook: it lacks ${name}.`);
    try {
      yield* (await this.zip.openReadStreamPromise(entry)).setEncoding('utf8') as AsyncIterable<string>;
    } catch (error) {
      rethrow(error);
    }
  }

  close(): void {
    this.zip.close();
  }

  private async list(): Promise<void> {
    if (this.zip.entryCount > MAX_WORKBOOK_PARTS) {
      throw new BrokenFileError(
        `The workbook has ${this.zip.entryCount} parts, and the limit is ${MAX_WORKBOOK_PARTS}.`,
      );
    }
    let bytes = 0;
    for await (const entry of this.zip.eachEntry()) {
      this.parts.set(entry.fileName.toLowerCase(), entry);
      bytes += entry.uncompressedSize;
    }
    if (bytes > MAX_UNPACKED_BYTES) {
      throw new BrokenFileError(
        `The workbook unpacks to ${bytes} bytes, and the limit is ${MAX_UNPACKED_BYTES}. Split it, or save it as CSV.`,
      );
    }
  }
}

/** An error of the file system may pass. Any other is the archive's own. */
function rethrow(error: unknown): never {
  const { syscall, message } = error as NodeJS.ErrnoException;
  if (syscall || error instanceof BrokenFileError) throw error;
  throw new BrokenFileError(`The workbook is cut off or damaged: ${message}`);
}
