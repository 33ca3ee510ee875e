import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import type { Observable } from 'rxjs';
import { receiveFile } from '../files/receive-file.js';

const MAX_MEGABYTES = 50;

@Injectable()
export class ImageUploadInterceptor implements NestInterceptor {
  intercept(context: ExecutionContext, next: CallHandler): Promise<Observable<unknown>> {
    return receiveFile(context, next, {
      maxBytes: MAX_MEGABYTES * 1024 ** 2,
      whenTooLarge: `The image is over the limit of ${MAX_MEGABYTES} MB.`,
    });
  }
}
