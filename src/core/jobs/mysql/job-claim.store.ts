import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database } from '../../database/database.js';
import { bind, READ_LATEST, type Sql, whereAll } from '../../database/sql.js';
import { Clock } from '../../runtime/clock.js';
import { JobTypeStore } from '../job-type.store.js';
import type { Return } from '../job.js';
import { OWNER } from '../job.store.js';

export interface JobKeys {
  readonly dedupeKey: string | null;
  readonly concurrencyKey: string | null;
}

export interface ReadyRow extends JobKeys {
  readonly id: number;
  readonly lane: number;
  readonly runAt: Date;
  readonly payload: string;
  readonly claims: number;
  readonly failures: number;
  readonly crashes: number;
  readonly checkpoint: string | null;
  readonly rootSignature: string | null;
  readonly rootTime: Date | null;
  readonly pushedBy: string | null;
}

/** A place in the order in which ready jobs run. */
export type Place = Pick<ReadyRow, 'lane' | 'runAt' | 'id'>;

export interface ReadyFilter {
  /** Starts here, and so passes over the index entries of deleted jobs that the server has not purged yet. */
  readonly from?: Pick<ReadyRow, 'lane' | 'runAt'>;
  readonly notBefore?: Place;
  readonly exceptDedupeKeys?: readonly string[];
  readonly exceptConcurrencyKeys?: readonly string[];
}

/** Names one claim. The count tells it from a later claim of the same job by the same worker. */
export interface ClaimTicket {
  readonly id: number;
  readonly owner: number;
  readonly claims: number;
}

/**
 * The jobs table, as workers use it. Rows are found with SKIP LOCKED and changed by primary key. The indexes are
 * forced because a scan of a nearly empty table would run into the producers' uncommitted rows.
 */
@Injectable()
export class JobClaimStore {
  private readonly table: string;
  private readonly queue: string;

  constructor(
    database: Database,
    private readonly types: JobTypeStore,
    private readonly clock: Clock,
  ) {
    this.table = database.table('jobs');
    this.queue = `${this.table} FORCE INDEX (by_queue)`;
  }

  /** One query for all types, which reads two index entries for each. */
  probe(types: readonly string[], sql: Sql): Promise<{ type: string; hasReady: number; hasDue: number | null }[]> {
    const probes = types.map((name) => {
      const jobs = `FROM ${this.queue} WHERE type = ${escape(name)}`;
      return `SELECT ${escape(name)} AS type, EXISTS (SELECT 1 ${jobs} AND owner = ${OWNER.ready}) AS hasReady,
        (SELECT run_at ${jobs} AND owner = ${OWNER.delayed} AND lane = 0 ORDER BY run_at LIMIT 1) <= ${this.clock.sql} AS hasDue
        FROM DUAL WHERE ${this.types.isNotPaused(name)}`;
    });
    return sql.select(probes.join(' UNION ALL '));
  }

  /** Moves delayed jobs whose time has come among the ready ones, where their priority counts. */
  async promoteDue(type: string, transaction: Sql): Promise<void> {
    const ids = await transaction.selectValues<number>(
      `SELECT id FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.delayed} AND lane = 0
         AND run_at <= ${this.clock.sql} ORDER BY run_at LIMIT 900 FOR UPDATE SKIP LOCKED`,
      [type],
    );
    await this.update(ids, `owner = ${OWNER.ready}`, transaction);
  }

  lockReady(type: string, limit: number, filter: ReadyFilter, transaction: Sql): Promise<ReadyRow[]> {
    const { from, notBefore, exceptDedupeKeys = [], exceptConcurrencyKeys = [] } = filter;
    const where = whereAll({
      'type = ?': type,
      'lane = ?': from?.lane,
      'run_at >= ?': from?.runAt,
      "COALESCE(dedupe_key, '') NOT IN (?)": exceptDedupeKeys.length > 0 ? exceptDedupeKeys : undefined,
      "COALESCE(concurrency_key, '') NOT IN (?)": exceptConcurrencyKeys.length > 0 ? exceptConcurrencyKeys : undefined,
    });
    return transaction.select(
      `SELECT id, lane, run_at AS runAt, params AS payload, claims, failures, crashes, checkpoint, pushed_by AS pushedBy,
         dedupe_key AS dedupeKey, concurrency_key AS concurrencyKey, root_signature AS rootSignature, root_time AS rootTime
       FROM ${this.queue} WHERE ${where.sql} AND owner = ${OWNER.ready} AND ${this.types.isNotPaused(type)}
         ${notBefore ? `AND ${isFrom(notBefore)}` : ''}
       ORDER BY lane, run_at, id LIMIT ? FOR UPDATE SKIP LOCKED`,
      [...where.parameters, limit],
    );
  }

  findLastReady(type: string, sql: Sql): Promise<Place | undefined> {
    return sql.selectOne(
      `SELECT lane, run_at AS runAt, id FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.ready}
       ORDER BY lane DESC, run_at DESC, id DESC LIMIT 1`,
      [type],
    );
  }

  /** Counts the ready jobs between two places by which of the keys they have. Null stands for none of them. */
  countByKey(
    type: string,
    keys: readonly string[],
    from: Place | undefined,
    to: Place,
    sql: Sql,
  ): Promise<{ blockedBy: string | null; jobs: number }[]> {
    return sql.select(
      `SELECT CASE WHEN concurrency_key IN (?) THEN concurrency_key WHEN dedupe_key IN (?) THEN dedupe_key END AS blockedBy,
         COUNT(*) AS jobs FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.ready}
         AND ${from ? isFrom(from) : 'TRUE'} AND NOT ${isFrom(to)} GROUP BY blockedBy`,
      [keys, keys, type],
    );
  }

  assign(ids: readonly number[], owner: number, transaction: Sql): Promise<void> {
    return this.update(ids, `owner = ${owner}, claims = claims + 1`, transaction);
  }

  findRunningKeys(type: string, sql: Sql): Promise<JobKeys[]> {
    return sql.select(
      `SELECT dedupe_key AS dedupeKey, concurrency_key AS concurrencyKey FROM ${this.queue} WHERE type = ? AND owner > 0`,
      [type],
    );
  }

  /** Deletes the committed, ready jobs with these keys. An uncommitted twin is locked, and so stays to run later. */
  async absorbTwins(dedupeKeys: readonly string[], transaction: Sql): Promise<void> {
    const chunk = 900;
    for (let found = chunk; found === chunk && dedupeKeys.length > 0;) {
      const ids = await transaction.selectValues<number>(
        `SELECT id FROM ${this.table} FORCE INDEX (by_twin) WHERE twin_key IN (?)
         LIMIT ${chunk} FOR UPDATE SKIP LOCKED`,
        [dedupeKeys],
      );
      await this.deleteOwned(ids, OWNER.ready, transaction);
      found = ids.length;
    }
  }

  async deleteOwned(ids: readonly number[], owner: number, sql: Sql): Promise<void> {
    if (ids.length === 0) return;
    await sql.execute(
      `DELETE job FROM ${this.table} job FORCE INDEX (PRIMARY) WHERE id IN (${ids.join()}) AND owner = ${owner}`,
    );
  }

  async isHeld(ticket: ClaimTicket, transaction: Sql): Promise<boolean> {
    const query = `${READ_LATEST} SELECT 1 FROM ${this.table} WHERE ${mayCommit(ticket)} LOCK IN SHARE MODE`;
    return (await transaction.selectValue(query)) !== undefined;
  }

  async deleteHeld(ticket: ClaimTicket, transaction: Sql): Promise<boolean> {
    return (await transaction.execute(`${READ_LATEST} DELETE FROM ${this.table} WHERE ${mayCommit(ticket)}`)) > 0;
  }

  /** A job that gets further is forgiven its crashes. One that saves the same state again is not. */
  async saveCheckpoint(ticket: ClaimTicket, state: string, transaction: Sql): Promise<boolean> {
    const statement = `${READ_LATEST} UPDATE ${this.table} SET crashes = IF(checkpoint <=> ?, crashes, 0), checkpoint = ?
      WHERE ${mayCommit(ticket)}`;
    return (await transaction.execute(statement, [state, state])) > 0;
  }

  async saveProgress(ticket: ClaimTicket, progress: string, sql: Sql): Promise<void> {
    await sql.execute(`UPDATE ${this.table} SET progress = ? WHERE ${matches(ticket)}`, [progress]);
  }

  async countCrash(ticket: ClaimTicket, sql: Sql): Promise<void> {
    await sql.execute(`UPDATE ${this.table} SET crashes = crashes + 1 WHERE ${matches(ticket)}`);
  }

  /** A job that goes back as ready keeps its place in the queue. */
  async giveBack(ticket: ClaimTicket, how: Return, sql: Sql): Promise<boolean> {
    const { state, delay = 0, failures = null, crashes = null, error = null } = how;
    const changed = await sql.execute(
      `UPDATE ${this.table} SET owner = ${unlessCancelled(OWNER[state])},
         run_at = ${state === 'ready' ? 'run_at' : this.clock.sqlIn(delay)},
         failures = COALESCE(?, failures), crashes = COALESCE(?, crashes), error = COALESCE(?, error)
       WHERE ${matches(ticket)}`,
      [failures, crashes, error],
    );
    return changed > 0;
  }

  async giveBackUnstarted(ids: readonly number[], owner: number, sql: Sql): Promise<void> {
    await this.update(ids, `owner = IF(owner = ${owner}, ${unlessCancelled(OWNER.ready)}, owner)`, sql);
  }

  findOwned(types: readonly string[], owner: number, sql: Sql): Promise<(ClaimTicket & { isCancelled: number })[]> {
    return sql.select(
      `SELECT id, owner, claims, cancel_requested AS isCancelled FROM ${this.queue} WHERE type IN (?) AND owner = ?`,
      [types, owner],
    );
  }

  /** Frees the jobs of workers that are no longer on the list, and counts a crash for each, up to the given number. */
  async freeOrphans(types: readonly string[], workers: string, mostCrashes: number, transaction: Sql): Promise<void> {
    const owners = await transaction.selectValues<number>(
      `SELECT DISTINCT owner FROM ${this.queue} WHERE type IN (?) AND owner > 0 AND owner NOT IN (SELECT id FROM ${workers})`,
      [types],
    );
    if (owners.length === 0) return;
    const ids = await transaction.selectValues<number>(
      `SELECT id FROM ${this.queue} WHERE type IN (?) AND owner IN (?) FOR UPDATE SKIP LOCKED`,
      [types, owners],
    );
    const changes = `owner = ${unlessCancelled(OWNER.ready)}, crashes = crashes + (crashes < ${mostCrashes})`;
    await this.update(ids, changes, transaction);
  }

  private async update(ids: readonly number[], changes: string, sql: Sql): Promise<void> {
    if (ids.length === 0) return;
    await sql.execute(`UPDATE ${this.table} FORCE INDEX (PRIMARY) SET ${changes} WHERE id IN (${ids.join()})`);
  }
}

function isFrom({ lane, runAt, id }: Place): string {
  return bind('(lane > ? OR (lane = ? AND (run_at > ? OR (run_at = ? AND id >= ?))))', [lane, lane, runAt, runAt, id]);
}

function matches({ id, owner, claims }: ClaimTicket): string {
  return `id = ${id} AND owner = ${owner} AND claims = ${claims}`;
}

function mayCommit(ticket: ClaimTicket): string {
  return `${matches(ticket)} AND NOT cancel_requested`;
}

function unlessCancelled(owner: number): string {
  return `IF(cancel_requested, ${OWNER.cancelled}, ${owner})`;
}
