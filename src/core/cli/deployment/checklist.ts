import type { INestApplicationContext } from '@nestjs/common';
import { MigrationExecutor } from 'typeorm';
import type { Task } from '../../cron/task.js';
import { TaskRegistry } from '../../cron/task.registry.js';
import { Database } from '../../database/database.js';
import { CoreMigrations } from '../../database/migrations/core-migrations.js';
import { Settings } from '../../options.js';
import { messageOf } from '../../runtime/errors.js';
import { appChecks } from './app-checks.js';
import { lockProblems } from './lock-check.js';
import type { CrontabCall } from './read-crontab.js';

export interface Check {
  readonly name: string;
  readonly problems: string[];
}

/** Runs every check. One that cannot be carried out counts as a problem. */
export async function runChecklist(app: INestApplicationContext, calls: CrontabCall[] | undefined): Promise<Check[]> {
  const settings = app.get(Settings);
  const tasks = app.get(TaskRegistry).all();
  const checks: Record<string, () => string[] | Promise<string[]>> = {
    token: () =>
      settings.cron.token || !tasks.some(({ path }) => path)
        ? []
        : ['The cron token is empty, so every request to /cron/… is refused with 403.'],
    migrations: () => migrationProblems(app),
    locks: () => lockProblems(app),
    triggers: () => triggerProblems(tasks, settings.servesSchedules, calls),
    ...appChecks(app),
  };
  const results: Check[] = [];
  for (const [name, check] of Object.entries(checks)) {
    try {
      results.push({ name, problems: await check() });
    } catch (error) {
      results.push({ name, problems: [`It cannot be checked: ${messageOf(error)}`] });
    }
  }
  return results;
}

async function migrationProblems(app: INestApplicationContext): Promise<string[]> {
  const core = await app.get(CoreMigrations).pending();
  const own = await new MigrationExecutor(app.get(Database).dataSource).getPendingMigrations();
  return [
    ...(core.length > 0 ? [`Orloj's migrations are pending: ${core.join(', ')}.`] : []),
    ...(own.length > 0 ? [`The app's migrations are pending: ${own.map(({ name }) => name).join(', ')}.`] : []),
  ];
}

export function triggerProblems(
  tasks: readonly Task[],
  hasSchedules: boolean,
  calls: readonly CrontabCall[] | undefined,
): string[] {
  const scheduled = tasks.filter(({ schedule }) => schedule);
  if (!calls) {
    const isUnknown = !hasSchedules && scheduled.length > 0;
    return isUnknown ? ['Schedules are off, so only a crontab can run the tasks. Give it with --crontab FILE.'] : [];
  }
  const missing = hasSchedules ? [] : scheduled.filter(({ name }) => !calls.some(({ task }) => task === name));
  return [
    ...missing.map(({ name }) => `${name} is missing from the crontab, and schedules are off, so it never runs.`),
    ...calls.flatMap((call) =>
      callProblems(call, tasks, hasSchedules).map((problem) => `Line ${call.line}: ${problem}`),
    ),
  ];
}

function callProblems(call: CrontabCall, tasks: readonly Task[], hasSchedules: boolean): string[] {
  const task = tasks.find(({ name }) => name === call.task);
  return [
    !task && `there is no task named ${call.task}.`,
    task && call.byHttp && !task.path && `${call.task} has no URL. Call it with \`cron run\`.`,
    task?.schedule && hasSchedules && `${call.task} is triggered both ways. Remove the line, or turn schedules off.`,
    call.isCut && 'cron ends the command at its first %. Write \\% instead.',
    call.hasTokenInUrl && 'the token is in the URL, and so in access logs. Send it in a header.',
  ].filter((problem) => typeof problem === 'string');
}
