import { Injectable } from '@nestjs/common';
import { Mutex } from 'async-mutex';
import type { Connection, PoolOptions } from 'mysql2';
import { createHash } from 'node:crypto';
import { Events, Topic } from '../runtime/events.js';
import { Database } from './database.js';
import { inTransaction } from './own-transaction.js';
import { OWN_SETTINGS } from './server-settings.js';
import { ASKED, SharedSql } from './shared-sql.js';
import { send, Sql, sqlOn } from './sql.js';
import { isConnectionLost, isReadOnlyError, retryDeadlocks } from './sql-errors.js';
import type { Watchdog } from './watchdog.js';
import { connect, cut } from './wire.js';

export interface SideConnectionLimits {
  /** The server drops the connection after this silence, and so frees what a frozen or vanished process holds. */
  readonly idleSeconds: number;
  /** Past this wait for an answer the connection is closed, even if the server is still at work on it. */
  readonly answerSeconds: number;
}

const LONGEST_BRIEF_SECONDS = 60;

/** The `Database`, or a replica. Only the primary has a watchdog. */
interface Server {
  readonly connectionOptions: PoolOptions;
  readonly watchdog?: Watchdog;
  takesPipeline?(connection: Connection): boolean;
}

/** One connection outside the pool. It opens on first use, and again after it drops. */
export class SideConnection {
  readonly sql = new Sql((use) => this.exclusively(use));
  readonly shared = new SharedSql(this.sql, 'one connection');
  private readonly turn = new Mutex();
  private connection?: Connection;
  private closed = false;
  /** Why it last could not be opened. Those who waited for their turn meanwhile do not each try again. */
  private failure?: { readonly error: unknown };

  constructor(
    private readonly server: Server,
    private readonly limits: SideConnectionLimits,
    /** Called whenever the connection, and with it every named lock on it, is lost. */
    private readonly onDrop?: () => void,
  ) {}

  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.exclusively((connection) => inTransaction(connection, work, this.server.takesPipeline?.(connection)));
  }

  /** Has the connection to itself for a while, with no transaction. */
  inTurn<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.exclusively((connection) => work(sqlOn(connection)));
  }

  close(): Promise<void> {
    return this.turn.runExclusive(async () => {
      const { connection } = this;
      this.closed = true;
      this.connection = undefined;
      if (connection) await new Promise((resolve) => connection.end(resolve));
    });
  }

  private exclusively<T>(use: (connection: Connection) => Promise<T>): Promise<T> {
    const knownFailure = this.failure;
    return this.turn.runExclusive(async () => {
      if (this.closed) throw new Error('The application has closed its database connections.');
      if (this.failure && this.failure !== knownFailure) throw this.failure.error;
      try {
        return await this.attempt(use);
      } catch (error) {
        // While no server takes writes, the connection stays, and with it its named locks.
        if (!isReadOnlyError(error) || !(await this.server.watchdog?.findsWritable())) throw error;
        if (this.connection) this.drop(this.connection);
        return this.attempt(use);
      }
    });
  }

  private async attempt<T>(use: (connection: Connection) => Promise<T>): Promise<T> {
    const isNew = !this.connection;
    const connection = (this.connection ??= this.connect());
    // The check waits one turn of the event loop, so an answer that came while the loop was blocked is read first.
    let answered = false;
    const giveUp = (): unknown => setImmediate(() => answered || cut(connection));
    const deadline = setTimeout(giveUp, this.limits.answerSeconds * 1000);
    try {
      if (isNew) await this.prepare(connection);
      return await retryDeadlocks(() => use(connection));
    } catch (error) {
      if (isConnectionLost(error)) this.drop(connection);
      throw error;
    } finally {
      answered = true;
      clearTimeout(deadline);
    }
  }

  private connect(): Connection {
    const { connectionOptions, watchdog } = this.server;
    if (watchdog?.hasGivenUp) throw watchdog.hasGivenUp;
    const connection = connect(connectionOptions);
    connection.on('error', () => this.drop(connection));
    connection.on('end', () => this.drop(connection));
    return connection;
  }

  private async prepare(connection: Connection): Promise<void> {
    try {
      await this.server.watchdog?.watch(connection, this.limits.answerSeconds <= LONGEST_BRIEF_SECONDS);
      // A row that a frozen process has locked must not hold up everything else on this connection.
      const waits = `wait_timeout = ${this.limits.idleSeconds}, innodb_lock_wait_timeout = 2`;
      await send(connection, `SET SESSION ${waits}, ${OWN_SETTINGS}`);
      await send(connection, 'SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
      this.failure = undefined;
    } catch (error) {
      this.failure = { error };
      this.drop(connection);
      throw error;
    }
  }

  private drop(connection: Connection): void {
    if (this.connection !== connection) return;
    this.connection = undefined;
    cut(connection);
    this.onDrop?.();
  }
}

type Holder = { readonly id: number | null };

export const NAMED_LOCKS_LOST = new Topic('Taking named locks again');

/**
 * MySQL's named locks, which last as long as their connection. They, and the renewals and heartbeats that go with
 * them, share one connection outside the pool: a busy pool delays none of them.
 */
@Injectable()
export class NamedLocks {
  readonly connection: SideConnection;
  private readonly held = new Map<string, number>();

  constructor(
    private readonly database: Database,
    events: Events,
  ) {
    this.connection = new SideConnection(database, { idleSeconds: 900, answerSeconds: 15 }, () => {
      this.held.clear();
      events.emit(NAMED_LOCKS_LOST, undefined);
    });
  }

  /** The name on the server, which is shared by all its databases. MySQL ignores its case and stops at 64 characters. */
  keyOf(name: string): string {
    const key = `${this.database.table('')}${this.database.name}:${name}`.replaceAll('`', '');
    return /^[a-z0-9_.:-]{1,64}$/.test(key) ? key : createHash('sha256').update(key).digest('hex');
  }

  /** The id of the connection on which this process holds the lock, if it does. */
  heldOn(name: string): number | undefined {
    return this.held.get(name);
  }

  /** Answers false when another process has the lock, and throws when the server cannot say. */
  async take(name: string): Promise<boolean> {
    if (this.held.has(name)) return true;
    const answer = await this.connection.shared.selectOne<{ taken: number | null; connectionId: number }>(
      `SELECT GET_LOCK(asked.name, 0) AS taken, CONNECTION_ID() AS connectionId FROM ${ASKED}`,
      { name: this.keyOf(name) },
    );
    if (answer?.taken == null) throw new Error('GET_LOCK returned NULL.');
    if (answer.taken) this.held.set(name, answer.connectionId);
    return answer.taken === 1;
  }

  async release(name: string): Promise<void> {
    // The server counts takes, and a shared one that failed halfway was repeated.
    const query = `SELECT RELEASE_LOCK(asked.name) AS once, RELEASE_LOCK(asked.name) AS twice FROM ${ASKED}`;
    if (this.held.delete(name)) await this.connection.shared.select(query, { name: this.keyOf(name) });
  }

  /** The id of the connection that has the lock, in any process. */
  async holderOf(name: string, sql?: Sql): Promise<number | undefined> {
    const key = this.keyOf(name);
    const holder = await (sql
      ? sql.selectOne<Holder>('SELECT IS_USED_LOCK(?) AS id', [key])
      : this.connection.shared.selectOne<Holder>(`SELECT IS_USED_LOCK(asked.name) AS id FROM ${ASKED}`, { name: key }));
    return holder?.id ?? undefined;
  }
}
