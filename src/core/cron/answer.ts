import { publicView } from '../runtime/public-view.js';

export interface Skipped {
  readonly status: 'skipped';
  readonly reason: string;
}

export type Answer =
  | { readonly status: 'ok'; readonly [field: string]: unknown }
  | Skipped
  | { readonly status: 'error'; readonly message: string };

/** Return this from a task that had nothing to do, or could not do it yet. */
export function skipped(reason: string): Skipped {
  return { status: 'skipped', reason };
}

/** A failure whose message is fit for the caller's eyes. `code` is the HTTP status of the answer. */
export class CronError extends Error {
  override readonly name = 'CronError';

  constructor(
    message: string,
    readonly code: number = 500,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

/** A result's fields go beside `status`. Whatever cannot stand there goes under `result`. */
export function answerFor(result: unknown): Answer {
  const plain = publicView(result);
  if (plain === undefined || plain === null) return { status: 'ok' };
  if (typeof plain !== 'object' || Array.isArray(plain)) return { status: 'ok', result: plain };
  const { status = 'ok' } = plain as { status?: unknown };
  if (status === 'ok' || status === 'skipped') return { status, ...plain } as Answer;
  if (status === 'error') return { status, message: 'The task answered with an error.', ...plain };
  return { status: 'ok', result: plain };
}
