import { ValidateBy } from 'class-validator';
import { parseDatabaseUrl } from '../core/index.js';

/** With `list`, it takes several URLs with commas between them. */
export function IsDatabaseUrl({ list = false }: { list?: boolean } = {}): PropertyDecorator {
  const problemIn = (value: unknown): string | undefined =>
    (list ? splitUrls(String(value)) : [value]).map(problemWith).find(Boolean);
  return ValidateBy({
    name: 'isDatabaseUrl',
    validator: {
      validate: (value) => problemIn(value) === undefined,
      defaultMessage: (args) => `$property ${problemIn(args?.value)}`,
    },
  });
}

export function splitUrls(list: string): string[] {
  return list.split(',').flatMap((url) => url.trim() || []);
}

function problemWith(value: unknown): string | undefined {
  if (typeof value !== 'string') return 'must be set, as in mysql://user:password@host:3306/database';
  try {
    parseDatabaseUrl(value);
    return undefined;
  } catch (error) {
    return `is not usable: ${(error as Error).message}`;
  }
}
