import { type CallHandler, type ExecutionContext, PayloadTooLargeException } from '@nestjs/common';
import { FileInterceptor } from '@nestjs/platform-express';
import type { Observable } from 'rxjs';

export interface ReceiveOptions {
  maxBytes: number;
  /** Multer's own refusal would not say what the limit is. */
  whenTooLarge: string;
  /** Where it is saved. Without one, it is kept in memory. */
  folder?: string;
}

/** An interceptor's work for the multipart field `file`. */
export async function receiveFile(
  context: ExecutionContext,
  next: CallHandler,
  { maxBytes, whenTooLarge, folder }: ReceiveOptions,
): Promise<Observable<unknown>> {
  const Interceptor = FileInterceptor('file', {
    dest: folder,
    limits: { fileSize: maxBytes, fields: 10 },
    defParamCharset: 'utf8',
  });
  try {
    return await new Interceptor().intercept(context, next);
  } catch (error) {
    throw error instanceof PayloadTooLargeException ? new PayloadTooLargeException(whenTooLarge) : error;
  }
}
