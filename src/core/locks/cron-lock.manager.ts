import { Injectable } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import { NAMED_LOCKS_LOST } from '../database/connections.js';
import { fenced, OperationFences } from '../database/transactions/surroundings.js';
import type { Transaction } from '../database/transactions/transaction.js';
import { Transactions } from '../database/transactions/transactions.js';
import type { Duration } from '../runtime/duration.js';
import { CLOSING, Events } from '../runtime/events.js';
import { INSTANCE, liveOperation } from '../runtime/operation.js';
import { HeldLock, type Lock, LONGEST_RENEWAL_INTERVAL, toLockTtl } from './held-lock.js';
import { LockLayers } from './lock-layers.js';
import { assertLockName } from './lock-name.js';
import { LockTakenError, LockUnavailableError } from './lock.errors.js';
import type { LockRow, LockTicket } from './lock.store.js';

export const DEFAULT_LOCK_TTL = '300s';

export interface LockOptions {
  /** How long the lock outlives a holder that dies. */
  readonly ttl?: Duration;
  /** Named as the holder. Default: the operation's actor. */
  readonly actor?: string;
}

export interface LockState extends LockRow {
  /** `unsure`: the holder has lost its named lock, but renewed the row a moment ago. */
  readonly holderIs: 'alive' | 'unsure' | 'gone';
}

/** Locks that hold across instances: a named lock that lasts as long as its holder, and a row with a TTL. */
@Injectable()
export class CronLockManager {
  /** Null stands for a lock that is being taken. */
  private readonly held = new Map<string, HeldLock | null>();
  private readonly keptForCommit = new WeakMap<HeldLock, Transaction>();

  constructor(
    private readonly layers: LockLayers,
    private readonly transactions: Transactions,
    events: Events,
  ) {
    events.on(NAMED_LOCKS_LOST, () => this.held.forEach((lock) => lock?.renewSoon()));
    events.on(CLOSING, async () => {
      for (const lock of this.held.values()) await lock?.release();
    });
  }

  /**
   * Answers null when the lock is taken. A lock that is still held when its operation fails is released. When the
   * operation succeeds, its row stays until the TTL, which makes "at most once per TTL".
   */
  async acquire(name: string, ttl?: Duration): Promise<Lock | null> {
    const operation = liveOperation();
    const fences = operation?.own(OperationFences);
    const taking = this.take(name, { ttl }, () => lock && fences?.delete(lock.fence));
    // The operation may end before the lock is taken, and nothing else would ever stop its renewals.
    operation?.onEnd(async (outcome) => {
      const taken = await taking.catch(() => null);
      await (outcome === 'failure' ? taken?.release() : taken?.leaveAsGuard());
    });
    const lock: HeldLock | null = await taking;
    if (lock) fences?.add(lock.fence);
    return lock;
  }

  /**
   * Runs work under the lock, or throws `LockTakenError`. Inside a transaction the lock is kept until that ends,
   * because the next holder could not see the work any sooner.
   */
  async withLock<T>(name: string, work: (lock: Lock) => T | Promise<T>, options: LockOptions = {}): Promise<T> {
    const transaction = this.transactions.current;
    const lock = this.takeBackFrom(transaction, name) ?? (await this.take(name, options));
    if (!lock) throw new LockTakenError(name, (await this.inspect(name))?.holder);
    transaction?.addFence(lock.fence);
    try {
      return await fenced(lock.fence, () => work(lock));
    } finally {
      if (transaction?.isOpen) this.keepUntilEndOf(transaction, lock);
      else await lock.release();
    }
  }

  async isLocked(name: string): Promise<boolean> {
    if (this.held.has(name)) return true;
    const { layers } = this;
    const row = await layers.attempt('table', () => layers.table.find(name));
    const connection = await layers.attempt('namedLock', () => layers.named.holderOf(name));
    if (row === 'broken' && connection === 'broken') throw new LockUnavailableError(name);
    return typeof row === 'object' || typeof connection === 'number';
  }

  /** The lock's unexpired row, if the table has one and can be read. */
  async inspect(name: string): Promise<LockState | undefined> {
    const row = await this.layers.attempt('table', () => this.layers.table.find(name));
    return typeof row === 'object' ? this.stateOf(row) : undefined;
  }

  /** @internal */
  async stateOf(row: LockRow): Promise<LockState> {
    const connection = await this.layers.attempt('namedLock', () => this.layers.named.holderOf(row.name));
    if (connection === row.connectionId) return { ...row, holderIs: 'alive' };
    const renewedLately = row.kind === 'lock' && row.silentFor < 3 * LONGEST_RENEWAL_INTERVAL;
    return { ...row, holderIs: renewedLately ? 'unsure' : 'gone' };
  }

  /** @internal Takes a lock that is tied to no operation and no scope. */
  async take(name: string, options: LockOptions, onEnd?: () => void): Promise<HeldLock | null> {
    assertLockName("A lock's name", name);
    const ticket = newTicket(name, toLockTtl(options.ttl ?? DEFAULT_LOCK_TTL), options.actor);
    // GET_LOCK is re-entrant per connection, so MySQL alone would let this process in twice.
    if (this.held.has(name)) return null;
    this.held.set(name, null);
    try {
      const lock = await this.takeLayers(ticket, () => {
        this.held.delete(name);
        onEnd?.();
      });
      if (lock) this.held.set(name, lock);
      return lock;
    } finally {
      if (!this.held.get(name)) this.held.delete(name);
    }
  }

  private async takeLayers(ticket: LockTicket, onEnd: () => void): Promise<HeldLock | null> {
    const { layers } = this;
    const { name } = ticket;
    const named = await layers.attempt('namedLock', () => layers.named.take(name));
    if (named === false) return null;
    const row = await layers.attempt('table', () => layers.table.take(ticket));
    if (row === false) {
      if (layers.named.heldOn(name)) await layers.attempt('namedLock', () => layers.named.release(name));
      return null;
    }
    if (row === 'broken' && !layers.named.heldOn(name)) {
      // The row may have been written just before the connection went.
      if (named === true) void layers.letGo(ticket, 'remove');
      throw new LockUnavailableError(name);
    }
    return new HeldLock(ticket, row === true, layers, onEnd);
  }

  private keepUntilEndOf(transaction: Transaction, lock: HeldLock): void {
    this.keptForCommit.set(lock, transaction);
    transaction.onEnd(() => (this.keptForCommit.delete(lock) ? lock.release() : undefined));
  }

  private takeBackFrom(transaction: Transaction | undefined, name: string): HeldLock | undefined {
    const lock = this.held.get(name);
    if (!lock || !transaction || this.keptForCommit.get(lock) !== transaction) return undefined;
    this.keptForCommit.delete(lock);
    return lock;
  }
}

export function newTicket(name: string, ttl: number, actor: string | undefined): LockTicket {
  const holder = `${actor ?? liveOperation()?.origin.actor ?? 'system'} on ${INSTANCE}`;
  return { name, ttl, holder, owner: randomUUID() };
}
