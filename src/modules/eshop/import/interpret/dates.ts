import { DateTime } from 'luxon';
import { UNAVAILABLE } from '../../catalogue/product-variant.entity.js';
import { BadValueError, plainWords } from './values.js';

const DAY_AND_TIME =
  /^(?<day>.+?)(?:[ T](?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:\.\d+)?)?(?<offset>Z|[+-]\d\d:?\d\d)?)?$/;
const IN_NUMBERS = /^(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{1,4})$/;
const IN_WORDS = ['d MMM yyyy', 'd MMMM yyyy', 'MMM d, yyyy', 'MMMM d, yyyy', 'd-MMM-yy', 'd-MMM-yyyy'];
const DURATION =
  /^(?:do |within |in )?(?:\d+ ?[-–] ?)?(\d{1,4}) ?(?:pracovni\w* |working |business )?(d[en]\w*|days?|tyd\w+|weeks?|h|hod\w*|hours?)?$/;

/** `YYYY-MM-DD`, from a date with or without a time. */
function parseDay(text: string): string {
  const day = DAY_AND_TIME.exec(text)?.groups?.day ?? '';
  const [, first, separator, second, third] = IN_NUMBERS.exec(day) ?? [];
  const date = first
    ? fromNumbers([first, second, third].map(Number), separator === '.')
    : IN_WORDS.map((format) => DateTime.fromFormat(day, format, { locale: 'en' })).find(({ isValid }) => isValid);
  if (!date?.isValid) throw new BadValueError('is not a date, such as 2027-03-15 or 15.3.2027.');
  return date.toISODate()!;
}

function fromNumbers([first = 0, second = 0, third = 0]: number[], isDayFirst: boolean): DateTime {
  if (first > 31) return DateTime.utc(first, second, third);
  if (!isDayFirst && first !== second && first <= 12 && second <= 12) {
    throw new BadValueError('is ambiguous: its day and month could be swapped. Write it as YYYY-MM-DD.');
  }
  const year = third < 100 ? 2000 + third : third;
  return isDayFirst || second <= 12 ? DateTime.utc(year, second, first) : DateTime.utc(year, first, second);
}

/** A date with no time stands for that edge of its day. */
export function parseInstant(text: string, zone: string, edge: 'startOf' | 'endOf'): string {
  const { hour, minute, second = '00', offset = '' } = DAY_AND_TIME.exec(text)?.groups ?? {};
  const time = hour ? `T${hour.padStart(2, '0')}:${minute}:${second}${offset}` : '';
  const instant = DateTime.fromISO(parseDay(text) + time, { zone })[edge](hour ? 'second' : 'day');
  if (!instant.isValid) throw new BadValueError('is not a time that exists.');
  return instant.toJSDate().toISOString();
}

/** The most days that a text such as `3`, `2-3 dny` or `do 2 týdnů` can mean. */
export function daysIn(text: string): number | undefined {
  const [, count, unit = ''] = DURATION.exec(plainWords(text)) ?? [];
  if (!count) return undefined;
  return unit.startsWith('h') ? Math.ceil(Number(count) / 24) : Number(count) * (/^[tw]/.test(unit) ? 7 : 1);
}

export function parseDeliveryDate(text: string): string {
  if (/^[-−]1$/.test(text)) return UNAVAILABLE;
  if (/^(ihned|skladem|in stock|0[.,]0+)$/i.test(text)) return '0';
  return String(daysIn(text.replace(/^(\d+)[.,]0{1,2}$/, '$1')) ?? parseDay(text));
}
