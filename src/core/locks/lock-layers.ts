import { Injectable, Logger } from '@nestjs/common';
import { NamedLocks } from '../database/connections.js';
import { messageOf } from '../runtime/errors.js';
import { Shutdown } from '../runtime/shutdown.js';
import { LockStore, type LockTicket } from './lock.store.js';

export type LockLayer = 'namedLock' | 'table';

const RETRY_EVERY = 500;

const CONSEQUENCE: Record<LockLayer, string> = {
  namedLock: 'Named locks fail, so locks rest on their table alone',
  table: 'The locks table fails, so locks rest on named locks alone and guards let every run through',
};

/** The two layers of a lock. Either may be broken, which is logged and does not stop the other. */
@Injectable()
export class LockLayers {
  private readonly logger = new Logger('Orloj');
  private readonly faults = new Map<LockLayer, string>();

  constructor(
    readonly named: NamedLocks,
    readonly table: LockStore,
    private readonly shutdown: Shutdown,
  ) {}

  /** Answers `'broken'` in place of throwing. */
  async attempt<T>(layer: LockLayer, use: () => Promise<T>): Promise<T | 'broken'> {
    try {
      const result = await use();
      if (this.faults.delete(layer)) this.logger.log(`The lock layer '${layer}' works again.`);
      return result;
    } catch (error) {
      const fault = messageOf(error);
      if (this.faults.get(layer) !== fault) this.logger.error(`${CONSEQUENCE[layer]}: ${fault}`);
      this.faults.set(layer, fault);
      return 'broken';
    }
  }

  /**
   * Gives up a holder's row, and through an outage keeps trying in the background. A row left behind would keep every
   * run out until its TTL.
   */
  async letGo(ticket: LockTicket, how: 'remove' | 'turnIntoGuard'): Promise<void> {
    const expiresAt = performance.now() + ticket.ttl;
    const attempt = async (): Promise<void> => {
      const isDone = (await this.attempt<unknown>('table', () => this.table[how](ticket))) !== 'broken';
      if (isDone || performance.now() > expiresAt || this.shutdown.started) return;
      setTimeout(() => void attempt(), RETRY_EVERY).unref();
    };
    await attempt();
  }

  /** Tries both layers, and answers those that are broken. */
  async probe(): Promise<LockLayer[]> {
    const name = `orloj.probe.${process.pid}`;
    await this.attempt('namedLock', () => this.named.take(name).then(() => this.named.release(name)));
    await this.attempt('table', () => this.table.remove({ name, owner: '' }));
    return [...this.faults.keys()];
  }
}
