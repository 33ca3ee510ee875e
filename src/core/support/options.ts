import type { CanActivate, Type } from '@nestjs/common';
import type { Duration } from './duration.js';

export interface CronOptions {
  /** Opens the `/cron/…` routes. While it is empty they refuse every request. */
  token?: string;
  /** Whether this instance runs schedules. Default: true. */
  schedules?: boolean;
  /** The zone of every schedule that names none. Default: `'UTC'`. */
  timeZone?: string;
}

export interface JobsOptions {
  /** Whether this instance runs jobs in the background. Default: true. */
  worker?: boolean;
  /** How many jobs run at once. Default: half of the pool. */
  concurrency?: number;
  /** Jobs run after each request while the worker is off; below 1 it is a probability. Default: 1. */
  runRate?: number;
  /** How long running jobs may go on after SIGTERM. Default: `'8s'`. */
  shutdownGrace?: Duration;
  /** The Redis of the types with `store: 'redis'`, such as `'redis://localhost:6379'`. Unused while there are none. */
  redisUrl?: string;
}

export interface AdminOptions {
  /** Where the admin API, the dashboard and every `@AdminController` are served. Default: `'admin'`. */
  path?: string;
  /** A bearer token that may look and act. */
  token?: string;
  /** A bearer token that may only look. */
  readToken?: string;
  /** The host's own sign-in, asked about every request that carries neither token. */
  guard?: Type<CanActivate>;
}

export interface OrlojOptions {
  /** Default: `'orloj_'`. */
  tablePrefix?: string;
  /** Brings the core's tables up to date at start, safely on many instances. Default: true. */
  migrate?: boolean;
  /** How long run history is kept. Default: `'30d'`. */
  keepHistory?: Duration;
  /** The host's own decorator that exempts a route from its global guard, such as `Public()`. */
  markPublic?: MethodDecorator;
  /** Every notification is posted here as JSON, with retries. The URL may hold a secret: it is never shown. */
  webhookUrl?: string;
  cron?: CronOptions;
  jobs?: JobsOptions;
  /** Without it the app has no admin routes. */
  admin?: AdminOptions;
}
