import { Injectable, Logger } from '@nestjs/common';
import type { Connection } from 'mysql2';
import { randomUUID } from 'node:crypto';
import { SideConnection } from '../database/connections.js';
import { Database } from '../database/database.js';
import { bind, send, type Sql } from '../database/sql.js';
import { isConnectionLost } from '../database/sql-errors.js';
import type { ConnectionGate } from '../database/transactions/connection-gate.js';
import { messageOf } from '../runtime/errors.js';
import type { Revocation } from '../runtime/revocation.js';
import type { Claim } from './claim.js';
import { PoolShare } from './pool-share.js';
import { FROZEN_AFTER } from './worker.store.js';

/** The connections that this process uses for jobs: two of its own, and its share of the pool. */
@Injectable()
export class JobConnections {
  /** Names this process in the locks that it holds as a worker. */
  readonly lockName = randomUUID();
  readonly forClaims: SideConnection;
  /** Deleting finished jobs beside the next claim, and not before it, drains a queue faster. */
  readonly forCompletions: SideConnection;
  readonly share: PoolShare;
  /** For each connection that keeps its mark or needs none, whether it leads straight to the server. */
  private readonly isDirect = new WeakMap<Connection, boolean>();

  constructor(private readonly database: Database) {
    const limits = { idleSeconds: FROZEN_AFTER / 1000, answerSeconds: 60 };
    this.forClaims = new SideConnection(database, limits);
    this.forCompletions = new SideConnection(database, limits);
    this.share = new PoolShare(database);
  }

  /** How a job's transactions get their connections. The wait behind jobs that Orloj has let in is not the job's time. */
  gateFor({ type, isPaced }: Claim, revocation: Revocation): ConnectionGate {
    const tenant = this.share.tenantOf(type.name);
    return {
      enter: (takesBegun) => {
        const entering = this.share.enter({ tenant, isPaced, takesBegun });
        if (isPaced && type.timeout) void revocation.excusing(entering.then(({ begun }) => begun?.afterCommit));
        return entering;
      },
      mayChain: (connection) => this.isDirect.get(connection) === true,
    };
  }

  /** Runs the core's own use of the pool for a job, within the jobs' share of it. */
  async inPlaceOf<T>(claim: Claim, work: () => Promise<T>): Promise<T> {
    const place = await this.gateFor(claim, claim.revocation).enter(false);
    return work().finally(() => place.leave());
  }

  transactionOnPool<T>(claim: Claim, work: (transaction: Sql) => Promise<T>): Promise<T> {
    return this.inPlaceOf(claim, () => this.database.transaction(work));
  }

  /** Not only a job's transaction locks the job's row, so from now on the pool lends nobody an unmarked connection. */
  markPool(): void {
    this.database.pool.prepare = (connection) => (this.isDirect.has(connection) ? undefined : this.mark(connection));
  }

  /**
   * Marks a pool connection with a named lock. Unlike its id, the mark cannot outlive it. Behind a proxy such as
   * ProxySQL it gets none: the lock would end the sharing of its server connection, and KILL takes other ids there.
   */
  private async mark(connection: Connection): Promise<void> {
    const isDirect = await this.database.watchdog.isDirect(connection);
    const mark = bind('DO GET_LOCK(CONCAT(?, CONNECTION_ID()), 0)', [`${this.lockName}:`]);
    if (isDirect) {
      await send(connection, mark).catch((error: unknown) => {
        if (isConnectionLost(error)) throw error;
      });
    }
    // A pool that resets its connections takes the mark off, and must get each back to do that.
    if (!this.database.connectionOptions.resetOnRelease) this.isDirect.set(connection, isDirect);
  }

  /** Closes a frozen worker's connections. Its open transactions would keep its jobs' rows locked for hours. */
  async killThoseOf(lockName: string): Promise<void> {
    const { sql } = this.forClaims;
    const complain = (error: unknown): never[] => {
      new Logger('Jobs').warn(`A lost worker's connection could not be closed: ${messageOf(error)}`);
      return [];
    };
    const query = 'SELECT ID FROM information_schema.PROCESSLIST WHERE IS_USED_LOCK(CONCAT(?, ID)) IS NOT NULL';
    for (const id of await sql.selectValues<number>(query, [`${lockName}:`]).catch(complain)) {
      await sql.execute('KILL CONNECTION ?', [id]).catch(complain);
    }
  }
}
