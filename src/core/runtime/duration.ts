import ms from 'ms';

/** Text with a unit, such as `'90s'`, `'15m'` or `'20h'`, or a number of milliseconds. */
export type Duration = string | number;

export function toMilliseconds(duration: Duration): number {
  // A bare '300' could mean seconds or milliseconds.
  const hasUnit = typeof duration === 'string' && /[a-z]$/i.test(duration);
  const value = hasUnit ? ms(duration as ms.StringValue) : duration;
  if (typeof value !== 'number' || !Number.isFinite(value) || value < 0) {
    throw new RangeError(`'${duration}' is not a duration. Use a number with a unit, such as '90s', '15m' or '20h'.`);
  }
  return Math.round(value);
}

const LONGEST_TIMER = 2 ** 31 - 1;

/** For a duration that goes into `setTimeout`, which fires at once when given more than it can hold. */
export function toTimeout(duration: Duration): number {
  const value = toMilliseconds(duration);
  if (value === 0 || value > LONGEST_TIMER) throw new RangeError(`'${duration}' is not between 1 ms and 24 days.`);
  return value;
}

/** After this many failures in a row a job is abandoned by default, and a ledger item is reported. */
export const MAX_FAILURES = 5;

export const RETRY_LADDER: readonly number[] = ['1m', '5m', '30m', '2h', '24h'].map(toMilliseconds);

/** The wait after the given failure in a row, counted from 1. The last rung repeats. */
export function waitAfter(failures: number, ladder: readonly number[] = RETRY_LADDER): number {
  return ladder[Math.min(failures, ladder.length) - 1] ?? 0;
}
