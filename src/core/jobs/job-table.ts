import type { JobState } from './job.js';

/**
 * A job's `owner` is the id of the worker that runs it, or one of these. Everything below `inLine` is held at a gate.
 * For a done job, `run_at` is when it expires.
 */
export const OWNER = { ready: 0, delayed: -1, abandoned: -2, cancelled: -3, done: -4, inLine: -5 } as const;

/** From 1,000 values on, MariaDB rewrites an IN list into a subquery. */
export const MOST_IDS = 900;

export const IS_WAITING = `(owner IN (${OWNER.ready}, ${OWNER.delayed}) OR owner <= ${OWNER.inLine})`;

/** The condition for each state. They exclude each other, and each is made of ranges of the queue's index. */
export function inState(state: JobState, now: string): string {
  const waitsForTime = `owner = ${OWNER.delayed} AND lane = 0`;
  if (state === 'ready') return `(owner = ${OWNER.ready} OR (${waitsForTime} AND run_at <= ${now}))`;
  if (state === 'delayed') return `((${waitsForTime} AND run_at > ${now}) OR owner <= ${OWNER.inLine})`;
  return state === 'running' ? 'owner > 0' : `owner = ${OWNER[state]}`;
}

/** Narrows `inState` to the jobs that were in the state by a time, given as SQL. A delayed job only tells its push. */
export function wasInStateBy(state: JobState, time: string): string {
  const since = state === 'ready' ? 'GREATEST(created_at, run_at)' : 'COALESCE(finished_at, created_at)';
  return `${state === 'abandoned' || state === 'cancelled' ? 'run_at' : since} <= ${time}`;
}

/** A job that has expired is gone for every reader, whenever pruning gets to it. */
export function isKept(now: string): string {
  return `(owner <> ${OWNER.done} OR run_at > ${now})`;
}

/** Room for every priority, from -1000 to 1000. */
const OWNERS_TO_A_GATE = 2048;

/** Each gate has a range of owners, so the queue's index lists its jobs by priority and time at no cost to others. */
export function ownerAtGate(gateId: number): string {
  return `-(${gateId * OWNERS_TO_A_GATE + 1000} + priority)`;
}

export function isAtGate(gateId: number): string {
  return `owner BETWEEN ${1 - (gateId + 1) * OWNERS_TO_A_GATE} AND ${-gateId * OWNERS_TO_A_GATE}`;
}

export function gateOf(owner: number): number | undefined {
  return owner < OWNER.inLine ? Math.floor(-owner / OWNERS_TO_A_GATE) : undefined;
}

/** The row of one claim. */
export function matches({ id, owner, claims }: Record<'id' | 'owner' | 'claims', number>): string {
  return `id = ${id} AND owner = ${owner} AND claims = ${claims}`;
}

export function idsOf(jobs: readonly { id: number }[]): number[] {
  return jobs.map(({ id }) => id);
}

const SHORTEST_RUN = 8;

/**
 * A condition for the rows with these ids. The server walks a run of them, as a bulk push leaves, in a fraction of the
 * time that it takes to look each up. A walk also locks the row after its end, so that row is the run's own last.
 * Only where a lost claim's row is gone may it wait for a stranger's.
 */
export function hasIdIn(ids: readonly number[]): string {
  if (ids.length < SHORTEST_RUN) return `id IN (${ids.join()})`;
  const sorted = ids.toSorted((a, b) => a - b);
  const [walks, singles]: [string[], number[]] = [[], []];
  let start = 0;
  for (const [index, id] of sorted.entries()) {
    if (sorted[index + 1] === id + 1) continue;
    const isWalked = index + 1 - start >= SHORTEST_RUN;
    if (isWalked) walks.push(`id BETWEEN ${sorted[start]} AND ${id - 1} OR `);
    singles.push(...sorted.slice(isWalked ? index : start, index + 1));
    start = index + 1;
  }
  return `(${walks.join('')}id IN (${singles.join()}))`;
}

/** Cuts a list into pieces that fit one statement. */
export function inPieces<T>(items: readonly T[]): T[][] {
  const length = Math.ceil(items.length / MOST_IDS);
  return Array.from({ length }, (_, index) => items.slice(index * MOST_IDS, (index + 1) * MOST_IDS));
}
