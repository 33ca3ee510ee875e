import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { DUPLICATE_KEY, type Sql } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';
import { errnoOf } from '../runtime/errors.js';

export interface Alarm {
  readonly kind: 'task' | 'queue';
  readonly subject: string;
  /** How the subject stood when the alarm was raised: a task's last success. */
  readonly mark: string;
}

/** The alarms that stand. Both changes answer true to one instance only. */
@Injectable()
export class AlarmStore {
  private readonly table: string;

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {
    this.table = database.table('alarms');
  }

  list(kind: Alarm['kind']): Promise<Alarm[]> {
    return this.database.sql.select(`SELECT kind, subject, mark FROM ${this.table} WHERE kind = ?`, [kind]);
  }

  async raise({ kind, subject, mark }: Alarm, transaction: Sql): Promise<boolean> {
    try {
      const statement = `INSERT INTO ${this.table} (kind, subject, mark, raised_at) VALUES (?, ${this.clock.sql})`;
      return (await transaction.execute(statement, [[kind, subject, mark]])) > 0;
    } catch (error) {
      if (errnoOf(error) === DUPLICATE_KEY) return false;
      throw error;
    }
  }

  async clear({ kind, subject, mark }: Alarm, transaction: Sql): Promise<boolean> {
    const statement = `DELETE FROM ${this.table} WHERE kind = ? AND subject = ? AND mark = ?`;
    return (await transaction.execute(statement, [kind, subject, mark])) > 0;
  }
}
