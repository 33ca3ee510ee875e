import { Info } from 'luxon';
import type { CronField, Schedule } from '../cron/schedule.js';

export interface Timing {
  /** A crontab's five fields. */
  readonly fields: string;
  /** Shell tests that must all pass for the line to do anything. */
  readonly tests: string[];
}

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const SIZES: Record<CronField, number> = { second: 60, minute: 60, hour: 24, dayOfMonth: 31, month: 12, dayOfWeek: 7 };
const FIVE_FIELDS = ['minute', 'hour', 'dayOfMonth', 'month', 'dayOfWeek'] as const;

/**
 * A schedule for a cron daemon that keeps the time of `cronZone`. Debian's cron ignores `CRON_TZ` without a word, so
 * a schedule in another zone wakes every hour and asks `date` what time it is there.
 */
export function timingOf(schedule: Schedule, cronZone: string): Timing {
  const gaps = new Set(comingYear().map((time) => offsetOf(schedule.timeZone, time) - offsetOf(cronZone, time)));
  if (gaps.size === 1 && gaps.has(0)) return { fields: fieldsOf(schedule), tests: [] };

  const shifts = new Set([...gaps].map((gap) => modulo(gap, 60)));
  const [shift = 0] = shifts;
  if (shifts.size > 1) throw new Error(`A crontab in ${cronZone} cannot follow the clocks of ${schedule.timeZone}.`);
  const minutes = schedule
    .valuesOf('minute')
    .map((minute) => modulo(minute - shift, 60))
    .sort((a, b) => a - b);
  const minuteField = shift === 0 ? fieldsOf(schedule).split(' ')[0] : minutes.join();
  return { fields: `${minuteField} * * * *`, tests: calendarTests(schedule) };
}

/** As written, unless it uses what only Orloj reads, or a day step that cron would combine differently. */
function fieldsOf(schedule: Schedule): string {
  const written = schedule.expression.trim().split(/\s+/).slice(-5);
  const isPortable = (text: string): boolean => /^(\*|\d+-\d+)(\/\d+)?$|^\d+(-\d+)?(,\d+(-\d+)?)*$/.test(text);
  const hasBothDays = !isEvery(schedule, 'dayOfMonth') && !isEvery(schedule, 'dayOfWeek');
  return FIVE_FIELDS.map((field, index) => {
    if (isEvery(schedule, field)) return '*';
    const text = written.length === 5 ? (written[index] ?? '') : '';
    return isPortable(text) && !(hasBothDays && field.startsWith('day')) ? text : schedule.valuesOf(field).join();
  }).join(' ');
}

function calendarTests(schedule: Schedule): string[] {
  const date = `TZ=${zoneForShell(schedule.timeZone)} date`;
  const test = (field: CronField, format: string, width: number): string[] => {
    const values = schedule.valuesOf(field).map((value) => pad(value, width));
    return isEvery(schedule, field) ? [] : [isAmong(`${date} +${format}`, values)];
  };
  const days = [...test('dayOfMonth', '%d', 2), ...test('dayOfWeek', '%w', 1)];
  return [
    ...(hourTestAcrossChanges(schedule, date) ?? test('hour', '%H', 2)),
    ...test('month', '%m', 2),
    ...(days.length > 1 ? [`{ ${days.join(' || ')}; }`] : days),
  ];
}

/** An hour that the clocks skip or repeat is told by the hour before it: it runs once on the way in, and once only. */
function hourTestAcrossChanges(schedule: Schedule, date: string): string[] | undefined {
  if (isEvery(schedule, 'hour')) return undefined;
  const hours = schedule.valuesOf('hour');
  const { skipped, repeated } = changingHours(schedule.timeZone);
  if (![...skipped, ...repeated].some((hour) => hours.includes(hour))) return undefined;
  const step = (from: number, to: number): string => `${pad(modulo(from, 24), 2)}-${pad(modulo(to, 24), 2)}`;
  const jumps = skipped.filter((hour) => hours.includes(hour) || hours.includes((hour + 1) % 24));
  const steps = [...hours.map((hour) => step(hour - 1, hour)), ...jumps.map((hour) => step(hour - 1, hour + 1))];
  return [isAmong(`echo $(${date} -d @$(($(date +%s) - 3600)) +%H)-$(${date} +%H)`, steps)];
}

function changingHours(zone: string): { skipped: number[]; repeated: number[] } {
  const found = { skipped: [] as number[], repeated: [] as number[] };
  const hourAt = (time: number): number => new Date(time + offsetOf(zone, time) * 60_000).getUTCHours();
  for (const day of comingYear().filter((time) => offsetOf(zone, time) !== offsetOf(zone, time + DAY))) {
    for (let time = day; time < day + DAY; time += HOUR) {
      const step = modulo(hourAt(time + HOUR) - hourAt(time), 24);
      if (step === 0) found.repeated.push(hourAt(time));
      if (step === 2) found.skipped.push((hourAt(time) + 1) % 24);
    }
  }
  return found;
}

/** `TZ` takes names. It would read the sign of `UTC+2` the other way round. */
function zoneForShell(name: string): string {
  const zone = Info.normalizeZone(name);
  if (zone.type !== 'fixed') return zone.name;
  const offset = zone.formatOffset(0, 'short');
  return zone.offset(0) === 0 ? 'UTC' : `UTC${offset.startsWith('+') ? '-' : '+'}${offset.slice(1)}`;
}

function isAmong(command: string, values: readonly string[]): string {
  return `${command} | grep -qxE '${values.join('|')}'`;
}

function isEvery(schedule: Schedule, field: CronField): boolean {
  return schedule.valuesOf(field).length === SIZES[field];
}

function comingYear(): number[] {
  const today = Math.floor(Date.now() / DAY) * DAY;
  return Array.from({ length: 366 }, (_none, index) => today + index * DAY);
}

function offsetOf(zone: string, time: number): number {
  return Info.normalizeZone(zone).offset(time);
}

function modulo(value: number, size: number): number {
  return ((value % size) + size) % size;
}

function pad(value: number, width: number): string {
  return String(value).padStart(width, '0');
}
