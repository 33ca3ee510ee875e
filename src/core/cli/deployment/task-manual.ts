import ms from 'ms';
import type { Task } from '../../cron/task.js';
import { fieldsOf } from '../../runtime/validation.js';
import { plainText } from '../output.js';

/** Every task, as a page of Markdown. */
export function taskManual(tasks: readonly Task[]): string {
  return ['# Tasks', 'Generated from the code by `cron list --markdown`.', ...tasks.map(sectionOf)].join('\n\n');
}

function sectionOf({ name, description, path, schedule, lockName, guard, timeout, params }: Task): string {
  const fields = params ? fieldsOf(params) : [];
  const facts = {
    URL: path ? `\`${path}\`` : 'none',
    Runs: schedule ? `${schedule.words} (\`${schedule.expression}\`, ${schedule.timeZone})` : 'only when asked',
    Lock: `\`${lockName}\``,
    Guard: guard ? `\`${guard.name}\`, at most once in ${inUnits(guard.period)}` : 'none',
    Timeout: timeout && inUnits(timeout),
    Parameters: fields.map((field) => `\`${field.name}\`${field.required ? ' (required)' : ''}`).join(', '),
  };
  const list = Object.entries(facts).flatMap(([label, fact]) => (fact ? `- ${label}: ${fact}` : []));
  const text = plainText(description ?? 'No description.').replace(/[<\\]/g, '\\$&');
  return [`## ${name}`, text, list.join('\n')].join('\n\n');
}

/** `ms` rounds to its largest unit, which would make 90 minutes 2 hours. */
function inUnits(duration: number): string {
  const text = ms(duration, { long: true });
  return ms(text as ms.StringValue) === duration
    ? text
    : duration % 60_000 === 0
      ? `${duration / 60_000} minutes`
      : `${duration / 1000} seconds`;
}
