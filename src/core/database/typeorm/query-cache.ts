import { Injectable } from '@nestjs/common';
import { detached, Scoped } from '../../runtime/scope.js';
import { Shutdown } from '../../runtime/shutdown.js';
import { Database } from '../database.js';
import { Transactions } from '../transactions/transactions.js';

const bypassed = new Scoped<true>();

/** Unlike `cache: false`, this reaches the further queries that TypeORM sends for relations. */
export function uncached<T>(read: () => T): T {
  return bypassed.run(true, read);
}

/**
 * Keeps TypeORM's query cache out of Orloj's transactions. Reading it there would hide the transaction's own writes,
 * and filling it would show them to others before the commit.
 */
@Injectable()
export class QueryCache {
  private evictionsUnderWay = 0;

  constructor(
    { dataSource }: Database,
    private readonly transactions: Transactions,
    private readonly shutdown: Shutdown,
  ) {
    const cache = dataSource.queryResultCache;
    if (!cache) return;
    const [get, store] = [cache.getFromCache.bind(cache), cache.storeInCache.bind(cache)];
    const [remove, clear] = [cache.remove.bind(cache), cache.clear.bind(cache)];
    cache.getFromCache = async (...args) => (this.isUsable ? get(...args) : undefined);
    cache.storeInCache = async (...args) => (this.isUsable ? store(...args) : undefined);
    cache.remove = async (ids, runner) => this.evictAtCommit(() => remove(ids)) ?? remove(ids, runner);
    cache.clear = async (runner) => this.evictAtCommit(() => clear()) ?? clear(runner);
  }

  private get isUsable(): boolean {
    return this.evictionsUnderWay === 0 && !bypassed.get() && !this.transactions.current?.isOpen;
  }

  /** Until the commit, any other reader would put the old rows back. Answers nothing outside a transaction. */
  private evictAtCommit(evict: () => Promise<void>): Promise<void> | undefined {
    const transaction = this.transactions.current;
    if (!transaction?.isOpen) return undefined;
    transaction.afterCommit(() => {
      this.evictionsUnderWay++;
      const eviction = detached(async () => evict()).finally(() => this.evictionsUnderWay--);
      this.shutdown.background('Evicting from the query cache', eviction);
    });
    return Promise.resolve();
  }
}
