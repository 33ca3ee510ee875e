import { toMilliseconds, toTimeout } from './duration.js';
import type { AdminOptions, OrlojOptions } from './options.js';

/** Provide this token globally, as commands and tests do, and nothing starts in the background by itself. */
export const FOREGROUND_ONLY = Symbol('FOREGROUND_ONLY');

/** Provided by commands that only look, so that the app starts without migrating. */
export const NO_MIGRATIONS = Symbol('NO_MIGRATIONS');

function demand(holds: boolean, problem: string): void {
  if (!holds) throw new Error(`OrlojModule: ${problem}.`);
}

/** The module's options, checked, and with their defaults filled in. */
export class Settings {
  readonly tablePrefix: string;
  readonly migrate: boolean;
  readonly keepHistory: number;
  readonly markPublic: MethodDecorator | undefined;
  readonly cron: { token: string; schedules: boolean; timeZone: string };
  readonly jobs: {
    worker: boolean;
    concurrency: number | undefined;
    runRate: number;
    shutdownGrace: number;
    redisUrl: string;
  };
  readonly admin: AdminOptions | undefined;
  /** With no slash at either end. */
  readonly adminPath: string;
  readonly webhookUrl: string | undefined;
  /** Whether a serving instance with these options runs schedules, whatever this process does. */
  readonly servesSchedules: boolean;

  constructor(
    {
      tablePrefix = 'orloj_',
      migrate = true,
      keepHistory = '30d',
      cron = {},
      jobs = {},
      admin,
      markPublic,
      webhookUrl,
    }: OrlojOptions,
    readonly foregroundOnly: boolean,
  ) {
    const { token = '', schedules = true, timeZone = 'UTC' } = cron;
    const { worker = true, concurrency, runRate = 1, shutdownGrace = '8s', redisUrl = '' } = jobs;
    const tokens = [token, admin?.token, admin?.readToken].filter(Boolean);
    const adminPath = (admin?.path ?? 'admin').replace(/^\/|\/$/g, '');

    demand(/^\w{0,30}$/.test(tablePrefix), 'tablePrefix takes up to 30 letters, digits and underscores');
    demand(Number.isInteger(concurrency ?? 1) && (concurrency ?? 1) > 0, 'jobs.concurrency must be 1 or more');
    demand(Number.isFinite(runRate) && runRate >= 0, 'jobs.runRate must be 0 or more');
    // The parser's own error would carry the URL, and so its password.
    const isRedisUrl = /^rediss?:\/\//.test(redisUrl) && URL.canParse(redisUrl);
    demand(!redisUrl || isRedisUrl, 'jobs.redisUrl must be a URL such as redis://localhost:6379');
    demand(
      adminPath.split('/').every((segment) => /^[\w-][\w.-]*$/.test(segment)),
      "admin.path must be a path such as 'ops' or 'internal/orloj', of letters, digits and . _ -",
    );
    demand(new Set(tokens).size === tokens.length, 'the cron, admin and read tokens must differ from each other');
    demand(
      !webhookUrl || (/^https?:/i.test(webhookUrl) && URL.canParse(webhookUrl)),
      'webhookUrl must be an http or https URL',
    );

    this.tablePrefix = tablePrefix;
    this.migrate = migrate;
    this.keepHistory = toMilliseconds(keepHistory);
    this.cron = { token, schedules: schedules && !foregroundOnly, timeZone };
    this.jobs = {
      worker: worker && !foregroundOnly,
      concurrency,
      runRate: worker || foregroundOnly ? 0 : runRate,
      shutdownGrace: toTimeout(shutdownGrace),
      redisUrl,
    };
    this.admin = admin;
    this.adminPath = adminPath;
    this.markPublic = markPublic;
    this.webhookUrl = webhookUrl || undefined;
    this.servesSchedules = schedules;
  }
}
