import { NO_SUCH_TABLE, type Sql } from '../database/sql.js';
import { type Duration, toMilliseconds } from '../runtime/duration.js';
import { errnoOf } from '../runtime/errors.js';
import { Repeater } from '../runtime/timers.js';
import type { LockLayers } from './lock-layers.js';
import { LockLostError } from './lock.errors.js';
import type { LockTicket } from './lock.store.js';

export interface Lock {
  readonly name: string;
  /** Aborts when the lock is lost. From then on the holder's transactions cannot commit. */
  readonly signal: AbortSignal;
  /** Renews the lock now, with a new TTL if one is given. Answers whether it is still held. It also renews itself. */
  refresh(ttl?: Duration): Promise<boolean>;
  release(): Promise<void>;
}

export const LONGEST_RENEWAL_INTERVAL = 2000;

export class HeldLock implements Lock {
  private readonly controller = new AbortController();
  private readonly renewals: Repeater;
  private confirmedAt = performance.now();
  private ending?: Promise<void>;

  constructor(
    public ticket: LockTicket,
    private hasRow: boolean,
    private readonly layers: LockLayers,
    private readonly onEnd: () => void,
  ) {
    const interval = Math.min(ticket.ttl / 3, LONGEST_RENEWAL_INTERVAL);
    this.renewals = new Repeater(`Renewing the lock ${ticket.name}`, interval, () => this.renew());
  }

  get name(): string {
    return this.ticket.name;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  readonly fence = async (transaction: Sql): Promise<void> => {
    if (this.ending) this.lose('it was released before this commit');
    this.signal.throwIfAborted();
    if (!(await this.isStillOwned(transaction))) this.lose('it was cleared, or another run has taken it');
    this.signal.throwIfAborted();
  };

  async refresh(ttl?: Duration): Promise<boolean> {
    if (ttl !== undefined) this.ticket = { ...this.ticket, ttl: toLockTtl(ttl) };
    await this.renewals.finishStep();
    this.renewSoon();
    await this.renewals.finishStep();
    return !this.ending && !this.signal.aborted;
  }

  renewSoon(): void {
    this.renewals.stepNow();
  }

  release(): Promise<void> {
    return (this.ending ??= this.end('remove'));
  }

  /** Gives up the named lock and leaves the row until its TTL. */
  leaveAsGuard(): Promise<void> {
    return (this.ending ??= this.end('turnIntoGuard'));
  }

  private async renew(): Promise<void> {
    if (this.ending || this.signal.aborted) return;
    const { layers, name } = this;
    const named = await layers.attempt('namedLock', () => layers.named.take(name));
    const row = this.hasRow ? await layers.attempt('table', () => layers.table.renew(this.ticket)) : 'broken';

    // A rival may have the named lock for the moment that it takes to find the row, so the row decides.
    const held = row === 'broken' ? named : row;
    if (held === true) this.confirmedAt = performance.now();
    else if (held === false) this.lose('it was cleared, or another run has taken it');
    else if (performance.now() - this.confirmedAt > this.ticket.ttl) this.lose('it could not be renewed in time');
  }

  private async isStillOwned(transaction: Sql): Promise<boolean> {
    try {
      if (this.hasRow) return await this.layers.table.isStillOwned(this.ticket, transaction);
    } catch (error) {
      if (errnoOf(error) !== NO_SUCH_TABLE) throw error;
      this.hasRow = false;
    }
    const connectionId = this.layers.named.heldOn(this.name);
    return connectionId !== undefined && connectionId === (await this.layers.named.holderOf(this.name, transaction));
  }

  private lose(why: string): void {
    this.controller.abort(new LockLostError(this.name, why));
  }

  private async end(how: 'remove' | 'turnIntoGuard'): Promise<void> {
    const { layers } = this;
    await this.renewals.stop();
    if (this.hasRow) await layers.letGo(this.ticket, how);
    if (layers.named.heldOn(this.name)) await layers.attempt('namedLock', () => layers.named.release(this.name));
    this.onEnd();
  }
}

export function toLockTtl(ttl: Duration): number {
  const milliseconds = toMilliseconds(ttl);
  if (milliseconds >= 1000) return milliseconds;
  throw new RangeError(`A lock's TTL must be a second or more, not ${milliseconds} ms. Give a unit, as in '900s'.`);
}
