import { Logger } from '@nestjs/common';
import { setImmediate } from 'node:timers/promises';
import type { Database } from '../database/database.js';
import { inTransaction } from '../database/own-transaction.js';
import { isConnectionLost, isReadOnlyError } from '../database/sql-errors.js';
import type { CallerTransaction } from '../database/transactions/surroundings.js';
import type { Notifications } from '../notifications/notifications.js';
import { messageOf } from '../runtime/errors.js';
import { inCleanContext } from '../runtime/scope.js';
import type { Shutdown } from '../runtime/shutdown.js';
import { onAbort, Sleeper } from '../runtime/timers.js';
import type { NewJob } from './job.js';

const MOST_JOBS = 10_000;
const MOST_CHARACTERS = 16_000_000;
const RETRY_EVERY = 1000;
/** A server closes the connection at a packet that is too large, which looks like an outage and never ends. */
const MOST_FAILED_INSERTS = 3;

/** One operation's lazy jobs, which are stored all or none. */
interface Lot {
  readonly jobs: readonly NewJob[];
  failedInserts: number;
  /** Lets its operation end. */
  release(): void;
}

/**
 * Stores the lazy jobs that operations leave, and keeps them in memory while the primary takes no writes. They go in a
 * transaction, because only then is it certain that a write which was cut off before its COMMIT has stored nothing.
 */
export class LazyJobs {
  private readonly logger = new Logger('Jobs');
  private readonly sleeper = new Sleeper();
  private waiting: Lot[] = [];
  private isWriting = false;
  /** Set while the primary takes no writes: the room that is left, and the number of jobs that found none. */
  private outage?: { jobs: number; characters: number; dropped: number; isOver?: true };

  constructor(
    private readonly insert: (jobs: readonly NewJob[], transaction: CallerTransaction) => Promise<unknown>,
    private readonly database: Database,
    private readonly notifications: Notifications,
    private readonly shutdown: Shutdown,
  ) {
    onAbort(shutdown.signal, () => this.sleeper.wake());
  }

  /** Resolves when the jobs are stored, or wait for the primary, or their loss is logged. */
  store(jobs: readonly NewJob[]): Promise<void> {
    return new Promise((release) => {
      this.admit({ jobs, failedInserts: 0, release });
      if (this.isWriting) return;
      this.isWriting = true;
      this.shutdown.background(
        'Storing lazy jobs',
        inCleanContext(() => this.writeAll()),
      );
    });
  }

  private admit(lot: Lot): void {
    const { outage } = this;
    if (!outage || outage.isOver) return void this.waiting.push(lot);
    lot.release();
    const characters = lot.jobs.reduce((sum, { payload }) => sum + payload.length, 0);
    if (lot.jobs.length <= outage.jobs && characters <= outage.characters) {
      outage.jobs -= lot.jobs.length;
      outage.characters -= characters;
      return void this.waiting.push(lot);
    }
    if (outage.dropped === 0) this.logger.error('Lazy jobs are being dropped: too many wait for the database.');
    outage.dropped += lot.jobs.length;
  }

  /** The lots that come during one write share the next. */
  private async writeAll(): Promise<void> {
    await setImmediate();
    while (this.waiting.length > 0) {
      const lots = this.waiting.splice(0, this.waiting[0]?.failedInserts ? 1 : Infinity);
      const obstacle = await this.write(lots);
      if (obstacle === undefined) continue;
      if (this.shutdown.started) this.giveUp([...lots, ...this.waiting.splice(0)], `could not be stored: ${obstacle}`);
      else await this.waitOut(obstacle, lots);
    }
    const dropped = this.outage?.dropped;
    this.outage = undefined;
    this.isWriting = false;
    if (!dropped) return;
    const message = `${dropped} lazy jobs were dropped, because too many waited while the database took no writes.`;
    this.logger.error(message);
    await this.notifications.send({ type: 'LAZY_JOBS_DROPPED', message });
  }

  /** Answers what keeps the primary from taking any write, if that is why it failed. */
  private async write(lots: readonly Lot[]): Promise<string | undefined> {
    const hooks: (() => unknown)[] = [];
    const jobs = lots.flatMap((lot) => lot.jobs);
    let stage = 'begin' as 'begin' | 'insert' | 'commit';
    try {
      await this.database.lend((connection) =>
        inTransaction(connection, async (sql) => {
          stage = 'insert';
          await this.insert(jobs, { sql, afterCommit: (hook) => hooks.push(hook) });
          stage = 'commit';
        }),
      );
      for (const hook of hooks) hook();
      if (this.outage) this.outage.isOver = true;
      for (const lot of lots) lot.release();
    } catch (error) {
      const cause = messageOf(error);
      if (stage === 'begin' || isReadOnlyError(error)) return cause;
      const isLost = isConnectionLost(error);
      for (const lot of lots) lot.failedInserts++;
      const mayRetry = lots.length > 1 || lots.every((lot) => isLost && lot.failedInserts < MOST_FAILED_INSERTS);
      if (stage === 'commit' && isLost) this.giveUp(lots, `may not be stored, as their COMMIT had no answer: ${cause}`);
      else if (mayRetry) this.waiting = [...lots, ...this.waiting];
      else this.giveUp(lots, `could not be stored: ${cause}`);
    }
    return undefined;
  }

  private async waitOut(obstacle: string, lots: readonly Lot[]): Promise<void> {
    if (!this.outage) this.logger.warn(`Lazy jobs wait in memory until they can be stored: ${obstacle}`);
    this.outage = { jobs: MOST_JOBS, characters: MOST_CHARACTERS, dropped: this.outage?.dropped ?? 0 };
    for (const lot of [...lots, ...this.waiting.splice(0)]) this.admit(lot);
    await this.sleeper.sleep(RETRY_EVERY);
  }

  private giveUp(lots: readonly Lot[], fate: string): void {
    const jobs = lots.flatMap((lot) => lot.jobs);
    const types = [...new Set(jobs.map(({ type }) => type))].join(', ');
    this.logger.error(`${jobs.length} lazy jobs (${types}) ${fate}`);
    for (const lot of lots) lot.release();
  }
}
