import { Injectable, Logger } from '@nestjs/common';
import { Semaphore } from 'async-mutex';
import type { Connection } from 'mysql2';
import { randomUUID } from 'node:crypto';
import { SideConnection } from '../../database/connections.js';
import { Database } from '../../database/database.js';
import { bind, isConnectionLost, send } from '../../database/sql.js';
import type { ConnectionGate } from '../../database/transactions/transaction-connection.js';
import { messageOf } from '../../runtime/errors.js';
import { FROZEN_AFTER } from '../worker.store.js';

/** The connections that this process uses for jobs: two of its own, and its share of the pool. */
@Injectable()
export class JobConnections implements ConnectionGate {
  /** Names this process in the locks that it holds as a worker. */
  readonly lockName = randomUUID();
  readonly forClaims: SideConnection;
  /** Deleting finished jobs beside the next claim, and not before it, drains a queue faster. */
  readonly forCompletions: SideConnection;
  private readonly logger = new Logger('Jobs');
  private readonly places: Semaphore;
  private readonly marked = new WeakSet<Connection>();

  constructor(database: Database) {
    const limits = { idleSeconds: FROZEN_AFTER / 1000, answerSeconds: 60 };
    this.forClaims = new SideConnection(database.connectionOptions, limits);
    this.forCompletions = new SideConnection(database.connectionOptions, limits);
    // One connection stays free, so that jobs which need a second cannot all wait for each other.
    this.places = new Semaphore(Math.max(1, database.poolSize - 1));
  }

  async enter(): Promise<() => void> {
    const [, leave] = await this.places.acquire();
    return leave;
  }

  /** Marks a pool connection with a named lock, once. Unlike its id, the mark cannot outlive it. */
  async prepare(connection: Connection): Promise<void> {
    if (this.marked.has(connection)) return;
    this.marked.add(connection);
    const mark = bind('DO GET_LOCK(CONCAT(?, CONNECTION_ID()), 0)', [`${this.lockName}:`]);
    await send(connection, mark).catch((error: unknown) => {
      if (isConnectionLost(error)) throw error;
    });
  }

  /** Closes a frozen worker's connections. Its open transactions would keep its jobs' rows locked for hours. */
  async killThoseOf(lockName: string): Promise<void> {
    const { sql } = this.forClaims;
    const complain = (error: unknown): never[] => {
      this.logger.warn(`A lost worker's connection could not be closed: ${messageOf(error)}`);
      return [];
    };
    const query = 'SELECT ID FROM information_schema.PROCESSLIST WHERE IS_USED_LOCK(CONCAT(?, ID)) IS NOT NULL';
    for (const id of await sql.selectValues<number>(query, [`${lockName}:`]).catch(complain)) {
      await sql.execute('KILL CONNECTION ?', [id]).catch(complain);
    }
  }
}
