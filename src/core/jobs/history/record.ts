import { messageOf, shortMessageOf, stackOf } from '../../runtime/errors.js';
import { mayHideFields } from '../../runtime/hiding-classes.js';
import { isObject } from '../../runtime/is-object.js';
import { INSTANCE } from '../../runtime/operation.js';
import { publicView, toJson } from '../../runtime/public-view.js';
import type { JobType } from '../job-type.js';
import type { JobAttempt, JobConclusion } from '../job.js';

const MAX_RESULT_BYTES = 64 * 1024;
const STORED_STACK_LENGTH = 4000;

/** What is kept of a handler's result, as JSON. It never throws, because the job has done its work. */
export function conclusionOf(result: unknown): string | undefined {
  if (result === undefined) return undefined;
  try {
    const json = toJson(result, MAX_RESULT_BYTES);
    return `{"result":${(typeof result === 'object' ? JSON.stringify(publicView(result)) : json) ?? 'null'}}`;
  } catch (error) {
    const [cause] = messageOf(error).slice(0, 200).split('\n');
    return JSON.stringify({ resultOmitted: `The result was not kept: ${cause}` } satisfies JobConclusion);
  }
}

/** The stored parameters less their `@Exclude` fields, or undefined if they have none. It never throws. */
export function withoutSecrets(type: JobType, payload: string): string | undefined {
  if (payload === '{}') return undefined;
  try {
    const params = type.instantiate(payload);
    if (!mayHideFields(params)) return undefined;
    const wiped = JSON.stringify(keepShown(JSON.parse(payload), publicView(params)));
    return wiped === payload ? undefined : wiped;
  } catch {
    return '{}';
  }
}

/** The values stay as they were stored, so that a `@Transform` is not applied to them twice. */
function keepShown(stored: unknown, shown: unknown): unknown {
  if (!isObject(stored)) return stored;
  if (!isObject(shown)) return shown;
  if (Array.isArray(stored)) return stored.map((item, index) => keepShown(item, shown[index]));
  const fields = Object.keys(stored).filter((field) => Object.hasOwn(shown, field));
  return Object.fromEntries(fields.map((field) => [field, keepShown(stored[field], shown[field])]));
}

/** One line of a job's log of attempts. */
export function attemptLine(outcome: JobAttempt['outcome'], thrown: unknown, finishedAt: Date, took?: number): string {
  const stack = outcome === 'postponed' ? undefined : stackOf(thrown);
  const attempt: JobAttempt = {
    outcome,
    startedAt: took === undefined ? null : new Date(finishedAt.getTime() - took),
    finishedAt,
    instance: outcome === 'crashed' ? null : INSTANCE,
    error: shortMessageOf(thrown),
    stack: typeof stack === 'string' ? stack.slice(0, STORED_STACK_LENGTH) : null,
  };
  return JSON.stringify(attempt);
}

export function attemptsIn(log: string | null): JobAttempt[] {
  return (log?.split('\n') ?? []).map((line) => {
    const attempt = JSON.parse(line) as JobAttempt;
    const startedAt = attempt.startedAt && new Date(attempt.startedAt);
    return { ...attempt, startedAt, finishedAt: new Date(attempt.finishedAt) };
  });
}
