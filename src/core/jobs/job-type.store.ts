import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { literal, type Sql } from '../database/sql.js';
import { LOCK_WAIT_TIMEOUT } from '../database/sql-errors.js';
import { Clock } from '../runtime/clock.js';
import { errnoOf } from '../runtime/errors.js';
import type { Starts } from './holds/starts.js';

/** What may keep a type's ready jobs from starting. */
export interface Restraint {
  readonly starts: Starts;
  readonly restsUntil: Date | null;
}

export interface PausedType {
  readonly type: string;
  readonly pausedAt: Date;
  readonly pausedBy: string;
}

/** What all workers must agree on about a type. Producers never touch it. */
@Injectable()
export class JobTypeStore {
  readonly table: string;
  /** For each type whose turn was last waited for in vain, the error that ended the wait. */
  private readonly timeouts = new Map<string, unknown>();

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {
    this.table = database.table('job_types');
  }

  /**
   * Takes the type's turn until the transaction ends. Claims that depend on other jobs need it. A frozen worker keeps a
   * turn for half a minute, and all types share a connection, so after one timeout this fails at once until it is free.
   */
  async lock(type: string, transaction: Sql): Promise<{ starts: Starts; now: number }> {
    if (this.timeouts.has(type)) {
      const row = `SELECT 1 FROM ${this.table} WHERE type = ${literal(type)}`;
      const isFree = await transaction.selectValue(`${row} FOR UPDATE SKIP LOCKED`);
      if (!isFree && (await transaction.selectValue(row))) throw this.timeouts.get(type);
      this.timeouts.delete(type);
    }
    const locking = transaction
      .execute(`INSERT INTO ${this.table} (type) VALUES (?) ON DUPLICATE KEY UPDATE type = type`, [type])
      .catch((error: unknown) => {
        if (errnoOf(error) === LOCK_WAIT_TIMEOUT) this.timeouts.set(type, error);
        throw error;
      });
    const query = `SELECT recent_starts AS starts, ${this.clock.sql} AS now FROM ${this.table} WHERE type = ?`;
    const [, row] = await Promise.all([locking, transaction.selectOne(query, [type])]);
    const { starts, now } = row as { starts: string | null; now: Date };
    return { starts: JSON.parse(starts ?? '[]') as Starts, now: now.getTime() };
  }

  /** Gives each of the types a row, and answers whether any had none. */
  async addMissing(types: readonly string[], sql: Sql): Promise<boolean> {
    const known = new Set(await sql.selectValues<string>(`SELECT type FROM ${this.table}`));
    const rows = types
      .filter((type) => !known.has(type))
      .sort()
      .map((type) => [type]);
    if (rows.length === 0) return false;
    await sql.execute(`INSERT INTO ${this.table} (type) VALUES ? ON DUPLICATE KEY UPDATE type = type`, [rows]);
    return true;
  }

  async saveStarts(type: string, starts: Starts, transaction: Sql): Promise<void> {
    await transaction.execute(`UPDATE ${this.table} SET recent_starts = ? WHERE type = ?`, [
      JSON.stringify(starts),
      type,
    ]);
  }

  /** By type, for those that have had a rate limit or a rest. */
  async findRestraints(): Promise<Map<string, Restraint>> {
    const rows = await this.database.sql.select<{ type: string; starts: string | null; restsUntil: Date | null }>(
      `SELECT type, recent_starts AS starts, rests_until AS restsUntil FROM ${this.table}
       WHERE recent_starts IS NOT NULL OR rests_until IS NOT NULL`,
    );
    return new Map(rows.map((row) => [row.type, { ...row, starts: JSON.parse(row.starts ?? '[]') as Starts }]));
  }

  /** A condition on a row of the types, which the query calls by this name. One that rests is paused meanwhile. */
  isPaused(row: string): string {
    return `(${row}.paused_at IS NOT NULL OR ${row}.rests_until > ${this.clock.sql})`;
  }

  isNotPaused(type: string): string {
    return `NOT EXISTS (SELECT 1 FROM ${this.table} own WHERE own.type = ${literal(type)} AND ${this.isPaused('own')})`;
  }

  async rest(type: string, milliseconds: number, sql: Sql): Promise<void> {
    const until = this.clock.sqlIn(milliseconds);
    await sql.execute(
      `INSERT INTO ${this.table} (type, rests_until) VALUES (?, ${until})
       ON DUPLICATE KEY UPDATE rests_until = GREATEST(COALESCE(rests_until, ${until}), ${until})`,
      [type],
    );
  }

  async pause(type: string, actor: string): Promise<void> {
    await this.database.sql.execute(
      `INSERT INTO ${this.table} (type, paused_at, paused_by) VALUES (?, ${this.clock.sql}, ?)
       ON DUPLICATE KEY UPDATE paused_at = ${this.clock.sql}, paused_by = ?`,
      [type, actor, actor],
    );
  }

  /** Ends a rest too. */
  async resume(type: string): Promise<void> {
    const statement = `UPDATE ${this.table} SET paused_at = NULL, paused_by = NULL, rests_until = NULL WHERE type = ?`;
    await this.database.sql.execute(statement, [type]);
  }

  findPaused(): Promise<PausedType[]> {
    return this.database.sql.select(
      `SELECT type, paused_at AS pausedAt, paused_by AS pausedBy FROM ${this.table} WHERE paused_at IS NOT NULL`,
    );
  }
}
