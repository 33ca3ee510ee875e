import { CronTime } from 'cron';
import cronstrue from 'cronstrue';
import { DateTime, Info, type Zone } from 'luxon';
import { messageOf } from '../runtime/errors.js';

export type CronField = 'second' | 'minute' | 'hour' | 'dayOfMonth' | 'month' | 'dayOfWeek';

const HOUR = 3_600_000;

/**
 * A cron expression in a time zone. Times are milliseconds since the epoch.
 *
 * When the clocks change, a time that does not exist runs as much later as they jumped, and a time that comes twice
 * runs once. A schedule that also fires in the hours before and after runs in both, so that it has no silent hour.
 */
export class Schedule {
  private readonly cron: CronTime;
  private readonly zone: Zone;
  /** Finding a time takes milliseconds, and the dashboard asks for the same few again and again. */
  private recent: { after: number; next: number }[] = [];

  constructor(
    readonly expression: string,
    readonly timeZone: string,
  ) {
    this.zone = Info.normalizeZone(timeZone);
    if (!this.zone.isValid) throw new Error(`'${timeZone}' is not a time zone. Use a name such as 'Europe/Prague'.`);
    try {
      this.cron = new CronTime(expression, 'UTC');
      this.nextOnWall(Date.now());
    } catch (error) {
      const cause = messageOf(error).split('\n')[0];
      throw new Error(`'${expression}' is not a cron expression that ever fires: ${cause}`, { cause: error });
    }
  }

  /** Such as "At 03:00, only on Monday". An expression that has no wording stands for itself. */
  get words(): string {
    try {
      return cronstrue.toString(this.expression, { use24HourTimeFormat: true });
    } catch {
      return this.expression;
    }
  }

  /** The first time after the given one. */
  next(after: number): number {
    const known = this.recent.find((span) => span.after <= after && after < span.next);
    if (known) return known.next;
    const offsets = new Set([-3 * HOUR, 0, 3 * HOUR].map((shift) => this.zone.offset(after + shift) * 60_000));
    const next = Math.min(...[...offsets].map((offset) => this.firstAfter(after, after + offset)));
    this.recent = [{ after, next }, ...this.recent.slice(0, 7)];
    return next;
  }

  /** The last time that is later than `after` and not later than `until`. */
  latest(after: number, until: number): number | undefined {
    if (this.next(after) > until) return undefined;
    // A bisection, because a frequent schedule has millions of times in a long downtime.
    let [low, high] = [after, until];
    while (high - low > 1000 && this.next(this.next(low)) <= until) {
      const middle = Math.floor((low + high) / 2);
      if (this.next(middle) <= until) low = middle;
      else high = middle;
    }
    return this.next(low);
  }

  /** The distances between the next few times, clock changes aside. */
  periods(): number[] {
    let wall = this.nextOnWall(Date.now());
    return Array.from({ length: 12 }, () => -wall + (wall = this.nextOnWall(wall)));
  }

  /** The values that a field of the expression allows, in order. Months count from 1, and Sunday is 0. */
  valuesOf(field: CronField): number[] {
    return Object.keys((this.cron as unknown as Record<CronField, object>)[field]).map(Number);
  }

  private firstAfter(after: number, fromWall: number): number {
    for (let wall = this.nextOnWall(fromWall); ; wall = this.nextOnWall(wall)) {
      const time = this.timesOf(wall).find((candidate) => candidate > after);
      if (time !== undefined) return time;
    }
  }

  private timesOf(wall: number): number[] {
    const local = DateTime.fromMillis(wall, { zone: 'utc' }).setZone(this.zone, { keepLocalTime: true });
    const times = local.getPossibleOffsets().map((time) => time.toMillis());
    times.sort((a, b) => a - b);
    return times.length > 1 && this.firesOn(wall - HOUR) && this.firesOn(wall + HOUR) ? times : times.slice(0, 1);
  }

  private firesOn(wall: number): boolean {
    return this.nextOnWall(wall - 1000) === wall;
  }

  /** A wall-clock reading is held as the UTC time that reads the same. */
  private nextOnWall(wall: number): number {
    return this.cron.getNextDateFrom(new Date(Math.floor(wall / 1000) * 1000), 'UTC').toMillis();
  }
}
