import { Info } from 'luxon';
import type { Schedule } from '../cron/schedule.js';
import type { Task } from '../cron/task.js';
import { timingOf } from './crontab-timing.js';
import { plainText } from './output.js';

export interface CrontabOptions {
  /** With the app's global prefix, if it has one. */
  readonly baseUrl: string;
  /** Holds the `Authorization` header, which curl reads itself, so that the token is not in `ps` either. */
  readonly headerFile: string;
  readonly cronZone: string;
}

export function writeCrontab(tasks: readonly Task[], options: CrontabOptions): string {
  const { headerFile, cronZone } = options;
  if (!Info.normalizeZone(cronZone).isValid)
    throw new Error(`--cron-zone '${cronZone}' is not a time zone. Use a name such as 'Europe/Prague'.`);
  if (!/^\/[^\p{Cc}\\]+$/u.test(headerFile))
    throw new Error('--header-file must be an absolute path, with no backslash.');
  const base = baseOf(options.baseUrl);
  const lines = tasks.flatMap(({ name, path, schedule }) => {
    if (!schedule) return [];
    const title = `# ${name}: ${schedule.words} (${schedule.timeZone})`;
    if (!path) return ['', title, `# It has no URL. Give it a line of your own that calls \`cron run ${name}\`.`];
    const note = schedule.valuesOf('second').length > 1 ? ['# A crontab fires once a minute at most.'] : [];
    return ['', title, ...note, lineFor(schedule, base + path, options)];
  });
  return [
    `# Orloj's tasks, for a machine whose clock is in ${cronZone}. Turn the app's own schedules off.`,
    `# ${plainText(headerFile)} must hold this line, and be readable by this crontab's user alone:`,
    '#   Authorization: Bearer <the cron token>',
    ...lines,
  ].join('\n');
}

function lineFor(schedule: Schedule, url: string, { headerFile, cronZone }: CrontabOptions): string {
  const { fields, tests } = timingOf(schedule, cronZone);
  const call = `curl -gfsS -o /dev/null --data '' -H ${quoted(`@${headerFile}`)} ${quoted(url)}`;
  // Cron ends a command at a bare %.
  return `${fields} ${[...tests, call].join(' && ').replaceAll('%', '\\%')}`;
}

function baseOf(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('--base-url must start with http:// or https://.');
  if (url.username || url.password || url.search || url.hash) {
    throw new Error('--base-url takes no password, query or fragment. Secrets belong in the header file.');
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export interface CrontabCall {
  readonly line: number;
  readonly task: string;
  readonly byHttp: boolean;
  readonly hasTokenInUrl: boolean;
  /** A bare `%` stands in its command, where cron cuts it short. */
  readonly isCut: boolean;
}

const ASSIGNMENT = /^(\w+)\s*=\s*(["']?)(.*)\2$/;
/** A word with `/cron/` in it that is not a file's path. */
const TASK_URL = /^(?![/~.@<>]|\d>|&>)\S+?\/cron\/([\w./-]+)/;

/** The tasks that a crontab calls, by URL or by `cron run`. Other lines are passed over. */
export function readCrontab(text: string): CrontabCall[] {
  if (text.includes('\0')) throw new Error('The crontab is not plain text. Save it as UTF-8.');
  const variables = new Map<string, string>();
  return text.split(/\r\n?|\n/).flatMap((raw, index) => {
    const line = raw.trim().replace(/(^|\s)#.*/, '');
    const [, variable, , value = ''] = ASSIGNMENT.exec(line.trim()) ?? [];
    if (variable) variables.set(variable, value);
    if (variable) return [];
    const expanded = line.replace(/\$\{?(\w+)\}?/g, (whole, name: string) => variables.get(name) ?? whole);
    const words = expanded.replace(/["']/g, '').split(/[\s;|()]+/);
    return words.flatMap((word, position) => {
      const inUrl = TASK_URL.exec(word)?.[1];
      const task = inUrl ?? taskAfterCronRun(words, position);
      if (!task) return [];
      return {
        line: index + 1,
        task: task.replace(/^\/cron\/|\/$/g, ''),
        byHttp: !!inUrl,
        hasTokenInUrl: /[?&]token=(?!\$|`)/.test(word),
        isCut: /(?<!\\)%/.test(line),
      };
    });
  });
}

function taskAfterCronRun(words: readonly string[], position: number): string | undefined {
  if (words[position] !== 'cron' || words[position + 1] !== 'run') return undefined;
  return /^[\w./-]+/.exec(words.slice(position + 2).find((word) => !word.startsWith('-')) ?? '')?.[0];
}
