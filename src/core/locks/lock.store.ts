import { Injectable } from '@nestjs/common';
import { NamedLocks } from '../database/connections.js';
import { Database } from '../database/database.js';
import { DUPLICATE_KEY, LOCK_WAIT_TIMEOUT, READ_LATEST, type Sql } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';
import { errnoOf } from '../runtime/errors.js';

/** A `guard` is a row that nobody holds: it keeps work from running again until it expires. */
export type LockKind = 'lock' | 'guard';

/** How a guard that `acquire` left is stored, so that it never passes for a task's. */
const LEFT = 'left';

export interface LockTicket {
  readonly name: string;
  /** Tells this holder from every other, earlier ones in the same process included. */
  readonly owner: string;
  /** Who holds it, for people. */
  readonly holder: string;
  readonly ttl: number;
}

export interface LockRow {
  readonly name: string;
  readonly kind: LockKind;
  readonly owner: string;
  readonly holder: string;
  /** The connection on which the holder had the named lock at its last renewal. */
  readonly connectionId: number | null;
  readonly acquiredAt: Date;
  readonly expiresAt: Date;
  /** Milliseconds since the last renewal. */
  readonly silentFor: number;
}

/** The locks table. It is reached outside the pool. */
@Injectable()
export class LockStore {
  private readonly table: string;
  private readonly sql: Sql;

  constructor(
    database: Database,
    private readonly namedLocks: NamedLocks,
    private readonly clock: Clock,
  ) {
    this.table = database.table('cron_locks');
    this.sql = namedLocks.connection.sql;
  }

  /** Answers false while an unexpired row of another holder stands. */
  async take(ticket: LockTicket): Promise<boolean> {
    try {
      await this.sql.execute(`DELETE FROM ${this.table} WHERE name = ? AND expires_at <= ${this.clock.sql}`, [
        ticket.name,
      ]);
      await this.write('INSERT', 'lock', ticket);
      return true;
    } catch (error) {
      // A wait means that the last holder is between its owner check and its COMMIT.
      if (errnoOf(error) === DUPLICATE_KEY || errnoOf(error) === LOCK_WAIT_TIMEOUT) return false;
      throw error;
    }
  }

  async setGuard(ticket: LockTicket): Promise<void> {
    await this.write('REPLACE', 'guard', ticket);
  }

  /** Whether an unexpired row that `setGuard` wrote has one of these names. */
  async hasGuard(names: readonly string[]): Promise<boolean> {
    const query = `SELECT 1 FROM ${this.table} WHERE name IN (?) AND kind = 'guard' AND expires_at > ${this.clock.sql}`;
    return (await this.sql.selectValue(query, [names])) !== undefined;
  }

  /** Answers false when the row is no longer this holder's. */
  async renew({ name, owner, ttl }: LockTicket): Promise<boolean> {
    const renewed = await this.sql.execute(
      `UPDATE ${this.table} SET renewed_at = ${this.clock.sql}, expires_at = ${this.clock.sqlIn(ttl)}, connection_id = ?
       WHERE name = ? AND owner = ?`,
      [this.namedLocks.heldOn(name) ?? null, name, owner],
    );
    return renewed > 0;
  }

  async turnIntoGuard({ name, owner }: LockTicket): Promise<void> {
    await this.sql.execute(
      `UPDATE ${this.table} SET kind = '${LEFT}', connection_id = NULL WHERE name = ? AND owner = ?`,
      [name, owner],
    );
  }

  async remove({ name, owner }: Pick<LockTicket, 'name' | 'owner'>): Promise<boolean> {
    return (await this.sql.execute(`DELETE FROM ${this.table} WHERE name = ? AND owner = ?`, [name, owner])) > 0;
  }

  /** Reads the row with a lock, so that nobody can take it over until the given transaction ends. */
  async isStillOwned({ name, owner }: LockTicket, transaction: Sql): Promise<boolean> {
    const query = `${READ_LATEST} SELECT owner FROM ${this.table} WHERE name = ? LOCK IN SHARE MODE`;
    return (await transaction.selectValue(query, [name])) === owner;
  }

  find(name: string): Promise<LockRow | undefined> {
    return this.sql.selectOne(`${this.selectUnexpired} AND name = ?`, [name]);
  }

  list(afterName: string = '', limit: number = Number.MAX_SAFE_INTEGER): Promise<LockRow[]> {
    return this.sql.select(`${this.selectUnexpired} AND name > ? ORDER BY name LIMIT ?`, [afterName, limit]);
  }

  /** A row that has only just expired may belong to a live holder whose renewal is late. */
  async removeLongExpired(): Promise<void> {
    await this.sql.execute(
      `DELETE FROM ${this.table} WHERE expires_at < ${this.clock.sql} - INTERVAL 1 DAY LIMIT 5000`,
    );
  }

  private get selectUnexpired(): string {
    return `SELECT name, IF(kind = 'lock', 'lock', 'guard') AS kind, owner, holder,
              connection_id AS connectionId, acquired_at AS acquiredAt,
              expires_at AS expiresAt, TIMESTAMPDIFF(MICROSECOND, renewed_at, ${this.clock.sql}) DIV 1000 AS silentFor
            FROM ${this.table} WHERE expires_at > ${this.clock.sql}`;
  }

  private write(verb: 'INSERT' | 'REPLACE', kind: LockKind, { name, owner, holder, ttl }: LockTicket): Promise<number> {
    return this.sql.execute(
      `${verb} INTO ${this.table} (name, kind, owner, holder, connection_id, acquired_at, renewed_at, expires_at)
       VALUES (?, ?, ?, ?, ?, ${this.clock.sql}, ${this.clock.sql}, ${this.clock.sqlIn(ttl)})`,
      [name, kind, owner, holder.slice(0, 255), this.namedLocks.heldOn(name) ?? null],
    );
  }
}
