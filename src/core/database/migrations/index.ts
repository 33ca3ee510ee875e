import { cron } from './001-cron.migration.js';
import { jobs } from './002-jobs.migration.js';
import { admin } from './003-admin.migration.js';
import type { Migration } from './schema.js';

/** In the order of their numbers. What a released one does never changes. */
export const MIGRATIONS: readonly Migration[] = [cron, jobs, admin];
