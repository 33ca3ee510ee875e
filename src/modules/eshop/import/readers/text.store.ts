import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const BUFFERED_BYTES = 1024 ** 2;

/**
 * Texts that later rows refer to, kept on disk because together they can outgrow memory. Its calls are synchronous:
 * there is one for each cell, and the page cache answers it sooner than the thread pool could.
 */
export class TextStore {
  private readonly file: number;
  private readonly ends: number[] = [];
  private buffered: string[] = [];
  private written = 0;

  constructor() {
    const path = join(tmpdir(), `orloj-${randomUUID()}`);
    this.file = openSync(path, 'wx+', 0o600);
    // With no name, the file goes when it is closed, even by a crash.
    unlinkSync(path);
  }

  /** Answers the text's index. */
  add(text: string): number {
    const end = (this.ends.at(-1) ?? 0) + Buffer.byteLength(text);
    this.buffered.push(text);
    this.ends.push(end);
    if (end - this.written > BUFFERED_BYTES) this.flush();
    return this.ends.length - 1;
  }

  get(index: number): string | undefined {
    const [start, end] = [this.ends[index - 1] ?? 0, this.ends[index]];
    if (end === undefined) return undefined;
    if (end > this.written) this.flush();
    const bytes = Buffer.allocUnsafe(end - start);
    readSync(this.file, bytes, 0, bytes.length, start);
    return bytes.toString();
  }

  close(): void {
    closeSync(this.file);
  }

  private flush(): void {
    writeFileSync(this.file, Buffer.concat(this.buffered.map((text) => Buffer.from(text))));
    this.written = this.ends.at(-1) ?? 0;
    this.buffered = [];
  }
}
