import type { DiscoveryService } from '@nestjs/core';
import type { DataSource, EntityManager } from 'typeorm';
import { neverInTransaction } from '../transactions/transaction.errors.js';
import type { Transactions } from '../transactions/transactions.js';
import { wrap } from './driver.js';

interface TransactionHost {
  readonly tx?: EntityManager;
  isTransactionActive(): boolean;
  withTransaction(...args: unknown[]): Promise<unknown>;
  withoutTransaction<T>(work: () => Promise<T>): Promise<T>;
}

/**
 * Fits in with @nestjs-cls/transactional, if the app has it on this data source. Its transactions join Orloj's as any
 * others do. What needs help is the propagations that ask to stay apart.
 */
export function fitClsTransactional(
  discovery: DiscoveryService,
  dataSource: DataSource,
  transactions: Transactions,
): void {
  // By name, so that an app without the package never loads it.
  const hosts = discovery.getProviders().filter(({ metatype }) => metatype?.name === 'TransactionHost');
  for (const host of hosts.map(({ instance }) => instance as TransactionHost)) {
    if (host.tx?.connection !== dataSource) continue;
    const without = host.withoutTransaction.bind(host);
    transactions.exits.push((work) => (host.isTransactionActive() ? without(work) : work()));
    host.withoutTransaction = (work) => transactions.hide(() => without(work));
    wrap(host, 'withTransaction', (original, args) => {
      const [propagation] = args;
      if (propagation === 'REQUIRES_NEW') return transactions.hide(() => original(...args));
      if (!transactions.current || host.isTransactionActive()) return original(...args);
      if (propagation === 'NEVER') throw neverInTransaction();
      return propagation === 'SUPPORTS' ? without(args.at(-1) as () => Promise<unknown>) : original(...args);
    });
  }
}
