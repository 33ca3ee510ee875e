import type { INestApplicationContext } from '@nestjs/common';
import type { Command } from 'commander';
import { RunStore } from '../cron/run.store.js';
import { TaskStateStore } from '../cron/task-state.store.js';
import { TaskRegistry } from '../cron/task.registry.js';
import { TaskRunner } from '../cron/task.runner.js';
import { shellActor, type WithApp } from './cli-app.js';
import { addDeploymentCommands } from './deployment.commands.js';
import { taskManual } from './deployment/task-manual.js';
import { plainText, print, report, type ReportOptions, table } from './output.js';

interface ListOptions extends ReportOptions {
  readonly markdown?: boolean;
}

export function addCronCommands(program: Command, withApp: WithApp): void {
  const cron = program.command('cron').description('list, run and deploy cron tasks');
  cron
    .command('list')
    .description('list the tasks, with their last and next runs')
    .option('--json', 'answer in JSON')
    .option('--markdown', 'print a manual of the tasks')
    .action((options: ListOptions) => withApp((app) => list(app, options)));
  cron
    .command('run')
    .description('run a task now, under its lock; exits with 1 on an error')
    .argument('<task>', 'such as bazaar/advert/recount-prices')
    .argument('[params...]', "the task's parameters, such as days=30")
    .option('--json', 'answer in JSON')
    .action((name: string, params: string[], options: ReportOptions) =>
      withApp((app) => run(app, name, parsePairs(params), options)),
    );
  addDeploymentCommands(cron, withApp);
}

async function list(app: INestApplicationContext, options: ListOptions): Promise<void> {
  if (options.markdown) return print(taskManual(app.get(TaskRegistry).all()));
  const states = await app.get(TaskStateStore).list();
  const tasks = [];
  for (const { name, path, description, schedule, lockName } of app.get(TaskRegistry).all()) {
    const [lastRun = null] = await app.get(RunStore).list({ task: name, limit: 1 });
    const state = states.find((candidate) => candidate.name === name);
    tasks.push({
      name,
      path,
      description,
      lock: lockName,
      schedule: schedule?.expression ?? 'manual',
      timeZone: schedule?.timeZone,
      paused: !!state?.pausedAt,
      nextRunAt: schedule ? new Date(schedule.next(Date.now())) : null,
      lastSuccessAt: state?.lastSuccessAt ?? null,
      lastRun,
    });
  }
  const rows = tasks.map((task) => [
    task.name,
    task.schedule,
    task.paused ? 'paused' : task.nextRunAt,
    task.lastRun?.status,
    task.lastSuccessAt,
  ]);
  report(options, tasks, () => table(['TASK', 'SCHEDULE', 'NEXT RUN', 'LAST RUN', 'LAST SUCCESS'], rows));
}

async function run(
  app: INestApplicationContext,
  name: string,
  params: Record<string, string>,
  options: ReportOptions,
): Promise<void> {
  const task = app.get(TaskRegistry).get(name);
  const { answer, status } = await app.get(TaskRunner).run(task, { trigger: 'cli', actor: shellActor(), params });
  report(options, answer, () => {
    const { status: word, ...fields } = answer;
    if (answer.status !== 'ok')
      return `${word}: ${plainText(answer.status === 'error' ? answer.message : answer.reason)}`;
    return Object.keys(fields).length > 0 ? `${word} ${JSON.stringify(fields)}` : word;
  });
  if (status === 'error' || status === 'interrupted') process.exitCode = 1;
}

function parsePairs(pairs: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (name === undefined || value === undefined) throw new Error(`'${pair}' is not a parameter. Write name=value.`);
      return [name, value];
    }),
  );
}
