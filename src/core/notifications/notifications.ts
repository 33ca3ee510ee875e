import { Injectable, Logger } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Sql } from '../database/sql.js';
import { Transactions } from '../database/transactions/transactions.js';
import { Events, Topic } from '../runtime/events.js';
import { detached } from '../runtime/scope.js';
import { assertKey } from '../runtime/validation.js';
import { type NewNotification, type Notification, NotificationStore } from './notification.store.js';

/** Answers those of the ids whose targets still exist. */
export type TargetProbe = (ids: string[]) => Promise<(string | number)[]>;

export type NotificationListener = (notification: Notification) => unknown;

const NOTIFIED = new Topic<Notification>('A notification listener');

/** Tells the operators of something that needs a person. */
@Injectable()
export class Notifications {
  private readonly logger = new Logger('Notifications');
  private readonly probes = new Map<string, TargetProbe>();

  constructor(
    private readonly store: NotificationStore,
    private readonly transactions: Transactions,
    private readonly events: Events,
  ) {}

  /** Stores the notification in the caller's transaction, if there is one, so that both stand or fall. */
  async send(notification: NewNotification, { manager }: { manager?: EntityManager } = {}): Promise<void> {
    const transaction = this.transactions.forCaller(manager);
    transaction.afterCommit(await this.storeIn(transaction.sql, notification));
  }

  /** @internal Answers the function to call once the transaction has committed. */
  async storeIn(transaction: Sql, notification: NewNotification): Promise<() => void> {
    assertKey("A notification's type", notification.type, 64);
    const id = await this.store.insert(notification, transaction);
    return () => {
      this.logger.warn(`${notification.type}: ${notification.message}`);
      detached(() => this.events.emit(NOTIFIED, { ...notification, id }));
    };
  }

  /** Calls the listener for each notification that this process has stored. Answers the way to stop. */
  subscribe(listener: NotificationListener): () => void {
    return this.events.on(NOTIFIED, async (notification) => listener(notification));
  }

  registerTarget(type: string, probe: TargetProbe): void {
    this.probes.set(type, probe);
  }

  /** Unlinks notifications whose targets are gone, and answers their number. Their text stays. */
  async detachOrphans(): Promise<number> {
    let detachedCount = 0;
    for (const [type, probe] of this.probes) {
      let links = await this.store.findLinks(type, 0);
      for (let last = links.at(-1); last; last = links.at(-1)) {
        const existing = new Set((await probe(links.map(({ targetId }) => targetId))).map(String));
        const orphans = links.filter(({ targetId }) => !existing.has(targetId)).map(({ id }) => id);
        if (orphans.length > 0) detachedCount += await this.store.detach(orphans);
        links = await this.store.findLinks(type, last.id);
      }
    }
    return detachedCount;
  }
}
