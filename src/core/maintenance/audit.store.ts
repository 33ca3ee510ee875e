import { Injectable } from '@nestjs/common';
import type { AuditEntry } from '../admin/api.types.js';
import { Database } from '../database/database.js';
import { whereAll } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';
import { currentOperation } from '../runtime/operation.js';

const LONGEST_INPUT = 4000;

/** What operators have done, through the admin routes or a command. */
@Injectable()
export class AuditStore {
  private readonly table: string;

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {
    this.table = database.table('admin_audit');
  }

  /** The entry is written first, so that no action is taken unrecorded. Answers its id. */
  open(actor: string, action: string, input: unknown): Promise<number> {
    const json = JSON.stringify(input ?? null);
    const kept = json.length <= LONGEST_INPUT ? json : JSON.stringify({ truncated: json.slice(0, LONGEST_INPUT) });
    return this.database.sql.insert(
      `INSERT INTO ${this.table} (actor, action, input, operation_id, created_at) VALUES (?, ${this.clock.sql})`,
      [[actor.slice(0, 191), action.slice(0, 255), kept, currentOperation.get()?.id ?? null]],
    );
  }

  async close(id: number, status: number): Promise<void> {
    await this.database.sql.execute(`UPDATE ${this.table} SET status = ? WHERE id = ?`, [status, id]);
  }

  /** Newest first. */
  async list({ actor, before }: { actor?: string; before?: number }, limit: number): Promise<AuditEntry[]> {
    const where = whereAll({ 'actor = ?': actor, 'id < ?': before });
    const rows = await this.database.sql.select<Omit<AuditEntry, 'at'> & { at: Date; input: string }>(
      `SELECT id, created_at AS at, actor, action, input, status, operation_id AS operationId
       FROM ${this.table} WHERE ${where.sql} ORDER BY id DESC LIMIT ?`,
      [...where.parameters, limit],
    );
    return rows.map((row) => ({ ...row, at: row.at.toISOString(), input: JSON.parse(row.input) as unknown }));
  }

  removeOlderThan(age: number): Promise<number> {
    return this.database.changeInChunks(`DELETE FROM ${this.table} WHERE created_at < ${this.clock.sqlIn(-age)}`);
  }
}
