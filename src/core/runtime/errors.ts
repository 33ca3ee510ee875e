import { inspect } from 'node:util';

/** Says that trying again cannot help. A ledger item is set aside for a person, and a job is abandoned. */
export class PermanentError extends Error {
  override readonly name: string = 'PermanentError';
}

/** Reads a property of something thrown. Errors from another realm fail `instanceof Error`. */
function field(error: unknown, name: string): unknown {
  return (error as Record<string, unknown> | null | undefined)?.[name];
}

export function messageOf(error: unknown): string {
  // A refused connection to a host with two addresses has a code and an empty message.
  const text = typeof error === 'string' ? error : field(error, 'message') || field(error, 'code');
  return typeof text === 'string' ? text : inspect(error);
}

export function stackOf(error: unknown): string | undefined {
  return field(error, 'stack') as string | undefined;
}

/** MySQL's number for an error, whether it comes from mysql2 or through TypeORM. */
export function errnoOf(error: unknown): number | undefined {
  return field(error, 'errno') as number | undefined;
}

const STORED_ERROR_LENGTH = 1000;

/** An error's message, cut to fit the columns that keep one. */
export function shortMessageOf(error: unknown): string {
  const message = messageOf(error);
  return message.length > STORED_ERROR_LENGTH ? `${message.slice(0, STORED_ERROR_LENGTH - 1)}…` : message;
}
