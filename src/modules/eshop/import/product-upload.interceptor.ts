import { rm } from 'node:fs/promises';
import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import type { Request } from 'express';
import { lastValueFrom, type Observable, of } from 'rxjs';
import { receiveFile } from '../files/receive-file.js';
import { ImportFolder } from './import-folder.js';
import { MAX_FILE_BYTES } from './import-limits.js';

/** Streams the upload to disk, and removes it afterwards unless the route has moved it. */
@Injectable()
export class ProductUploadInterceptor implements NestInterceptor {
  constructor(private readonly folder: ImportFolder) {}

  async intercept(context: ExecutionContext, next: CallHandler): Promise<Observable<unknown>> {
    const answer = await receiveFile(context, next, {
      folder: this.folder.uploads,
      maxBytes: MAX_FILE_BYTES,
      whenTooLarge: `The file is over the limit of ${MAX_FILE_BYTES} bytes. Split it.`,
    });
    try {
      return of(await lastValueFrom(answer));
    } finally {
      const { file } = context.switchToHttp().getRequest<Request & { file?: { path: string } }>();
      if (file) await rm(file.path, { force: true });
    }
  }
}
