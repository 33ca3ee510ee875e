import { createReadStream } from 'node:fs';
import { TextDecoder } from 'node:util';
import { howToSet, type SourceSettings } from '../source/source-settings.js';
import { BrokenFileError } from './source-record.js';

const BYTE_ORDER_MARKS: Record<string, string> = { efbb: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };
const XML_DECLARATION = /^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)/;

/** Streams a file as text in the encoding that it declares, else its source's, else UTF-8. It never replaces a byte. */
export async function* readText(path: string, source: SourceSettings): AsyncGenerator<string> {
  let decode: ((bytes?: Buffer) => string) | undefined;
  for await (const bytes of createReadStream(path) as AsyncIterable<Buffer>) {
    decode ??= decoderFor(bytes, source);
    yield decode(bytes);
  }
  if (decode) yield decode();
}

export async function readHead(path: string, source: SourceSettings): Promise<string> {
  for await (const text of readText(path, source)) return text;
  return '';
}

export function isEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

function decoderFor(head: Buffer, source: SourceSettings): (bytes?: Buffer) => string {
  const declared = BYTE_ORDER_MARKS[head.toString('hex', 0, 2)] ?? XML_DECLARATION.exec(head.toString('latin1'))?.[1];
  if (declared && !isEncoding(declared)) {
    throw new BrokenFileError(`The file declares an unknown encoding, "${declared.slice(0, 40)}". Save it as UTF-8.`);
  }
  const decoder = new TextDecoder(declared ?? source.encoding, { fatal: true });
  return (bytes) => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      if (!declared) throw undecodable(source);
      throw new BrokenFileError(
        `The file is not ${declared.toUpperCase()} text, though it declares so. Export it again, or correct its declaration.`,
      );
    }
  };
}

export function undecodable(source: SourceSettings): BrokenFileError {
  return new BrokenFileError(
    `The file is not ${(source.encoding ?? 'utf-8').toUpperCase()} text. Save it as "CSV UTF-8", or name its ` +
      `source's encoding, as in ${howToSet(source, { encoding: 'windows-1250' })}.`,
  );
}
