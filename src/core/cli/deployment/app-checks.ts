import type { INestApplicationContext } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';

/** By each check's name, what finds its problems. */
export type AppChecks = Record<string, () => string[] | Promise<string[]>>;

/** A module that provides `AppChecks` under this token adds them to `cron check`. */
export const APP_CHECKS = 'orloj.appChecks';

export function appChecks(app: INestApplicationContext): AppChecks {
  const provided = [...app.get(ModulesContainer).values()].map(({ providers }) => providers.get(APP_CHECKS)?.instance);
  return Object.assign({}, ...provided) as AppChecks;
}
