import { type Duration, toMilliseconds } from '../runtime/duration.js';
import { currentOperation } from '../runtime/operation.js';
import { assertKey } from '../runtime/validation.js';
import { fingerprint, InvalidJobError, type JobType } from './job-type.js';
import { type JobRoot, type NewJob, parentJob } from './job.js';
import { findJsonLoss } from './json-loss.js';

export interface JobPlacement {
  /** The job starts no sooner than this. */
  readonly delay?: Duration;
  /** Within a type, higher goes first. From -1000 to 1000. Default: 0. */
  readonly priority?: number;
  /** Turns the jobs of older roots with this signature into no-ops. Default: the root of the job that pushes. */
  readonly root?: JobRoot;
}

const LONGEST_DELAY = toMilliseconds('100y');

function isStorable(time: Date): boolean {
  return time.getUTCFullYear() >= 1000 && time.getUTCFullYear() <= 9999;
}

/** Checks every job before any is stored. */
export function newJobs(type: JobType, batch: readonly object[], placement: JobPlacement): NewJob[] {
  const { priority = 0, root: named = parentJob.get()?.root } = placement;
  // A copy, because the caller may change its own before the job is stored.
  const root = named && { signature: named.signature, time: new Date(named.time?.getTime?.()) };
  const delay = toMilliseconds(placement.delay ?? 0);
  const invalid = (problem: string): Error => new InvalidJobError(`Invalid job ${type.name}: ${problem}.`);
  if (delay > LONGEST_DELAY) throw invalid('its delay is over 100 years');
  if (!Number.isInteger(priority) || Math.abs(priority) > 1000) {
    throw invalid('priority must be a whole number from -1000 to 1000');
  }
  if (root) assertKey("A root's signature", root.signature);
  if (root && !isStorable(root.time)) throw invalid("its root's time must be a date in the years 1000 to 9999");

  const isRootNew = placement.root !== undefined;
  const pushedBy = currentOperation.get()?.id ?? null;
  return batch.map((given) => {
    const payload = type.serialize(given);
    const params = type.parse(payload, 'refuse');
    const loss = findJsonLoss(given, params);
    if (loss) throw invalid(`${loss}. Pass plain JSON, and give a date @Type(() => Date)`);
    const key = type.concurrency?.key?.(params);
    // With the root in the key, a superseded job never absorbs the one that supersedes it.
    const dedupeKey = type.dedupe ? fingerprint(type.name, payload, root?.signature, root?.time) : null;
    const concurrencyKey = key === undefined ? null : fingerprint(String(key));
    return { type, payload, delay, priority, dedupeKey, concurrencyKey, root, isRootNew, pushedBy };
  });
}
