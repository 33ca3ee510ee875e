import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { bind, deleteByIds, literal, lockFree, READ_LATEST, type Sql, whereAll } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';
import { TIE_COLUMNS, type Ties } from './follow-up.store.js';
import { hasIdIn, idsOf, inPieces, isAtGate, matches, MOST_IDS, OWNER } from './job-table.js';
import { JobTypeStore } from './job-type.store.js';
import { type ClaimedJob, type JobProgress, type StoredJob, SUSPECT_AFTER } from './job.js';
import { LINK, LinkStore } from './link.store.js';
import { StepStore } from './steps/step.store.js';

const NOT_CANCELLED = 'NOT cancel_requested';
const MOST_CLAIM_BYTES = 2_000_000;
const SMALL_BYTES = 8000;

/** All that decides whether a job may start beside others. */
export interface JobKeys extends Pick<Ties, 'key' | 'orderKey'> {
  readonly id: number;
  readonly dedupeKey: string | null;
  readonly concurrencyKey: string | null;
  readonly rateKey: string | null;
}

/** A place in the order in which ready jobs run. */
export interface Place {
  readonly lane: number;
  /** In UTC, as text, which costs less to read than a date. */
  readonly runAt: string;
  readonly id: number;
}

export interface ReadyRow extends Omit<ClaimedJob, 'root' | 'groupId'>, JobKeys, Ties, Place {
  readonly claims: number;
  readonly rootSignature: string | null;
  readonly rootTime: Date | null;
  readonly hasSteps: number;
  readonly pushedAt: string;
}

export interface Locked {
  readonly rows: ReadyRow[];
  /** Whether more were ready than fit into a claim. */
  readonly isCut: boolean;
}

export type WholeRow = Omit<ReadyRow, 'hasSteps' | 'payload' | 'checkpoint'> &
  Pick<StoredJob, 'payload' | 'priority' | 'error' | 'createdAt'> & {
    readonly checkpoint: string | null;
    readonly dueAt: Date;
  };

export interface ReadyFilter {
  /** Starts here, and so passes over the index entries of deleted jobs that the server has not purged yet. */
  readonly from?: Pick<ReadyRow, 'lane' | 'runAt'>;
  readonly notBefore?: Place;
  readonly takesSuspects: boolean;
  readonly exceptDedupeKeys?: readonly string[];
  readonly exceptConcurrencyKeys?: readonly string[];
}

/** Names one claim. The count tells it from a later claim of the same job by the same worker. */
export interface Ticket {
  readonly id: number;
  readonly owner: number;
  readonly claims: number;
  readonly typeName: string;
  readonly ties: Ties;
  /** For how many milliseconds the job is kept once it is done. */
  readonly keep: number | false;
  /** What the count of crashes goes back to, if the job was charged one in advance. */
  uncharged?: number;
}

const READY_COLUMNS = `id, lane, CONCAT(run_at) AS runAt, claims, failures, crashes, interruptions,
  pushed_by AS pushedBy, context, dedupe_key AS dedupeKey, concurrency_key AS concurrencyKey, rate_key AS rateKey,
  root_signature AS rootSignature, root_time AS rootTime, finished_group AS finishedGroup,
  CONCAT(created_at) AS pushedAt, ${TIE_COLUMNS}`;
const BYTES = 'LENGTH(params) + COALESCE(LENGTH(checkpoint), 0)';
const SMALL_TEXTS = `${BYTES} AS bytes, IF(${BYTES} > ${SMALL_BYTES}, NULL, params) AS payload,
  IF(${BYTES} > ${SMALL_BYTES}, NULL, checkpoint) AS checkpoint`;
const KEY_COLUMNS = `id, dedupe_key AS dedupeKey, concurrency_key AS concurrencyKey, rate_key AS rateKey,
  job_key AS \`key\`, order_key AS orderKey`;

/**
 * The jobs table, as workers claim from it. They find rows with SKIP LOCKED and change them by primary key. The indexes
 * are forced because a scan of a nearly empty table would run into the producers' uncommitted rows.
 */
@Injectable()
export class JobStore {
  private readonly table: string;
  private readonly queue: string;

  constructor(
    database: Database,
    private readonly types: JobTypeStore,
    private readonly links: LinkStore,
    private readonly steps: StepStore,
    private readonly clock: Clock,
  ) {
    this.table = database.table('jobs');
    this.queue = `${this.table} FORCE INDEX (by_queue)`;
  }

  /** Moves delayed jobs whose time has come among the ready ones, where their priority counts. */
  async promoteDue(type: string, transaction: Sql): Promise<void> {
    const ids = await transaction.selectValues<number>(
      `SELECT id FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.delayed} AND lane = 0
         AND run_at <= ${this.clock.sql} ORDER BY run_at LIMIT ${MOST_IDS} FOR UPDATE SKIP LOCKED`,
      [type],
    );
    await this.update(ids, `owner = ${OWNER.ready}`, transaction);
  }

  /** Large parameters are read only for as many jobs as fit into one claim. */
  async lockReady(type: string, limit: number, filter: ReadyFilter, transaction: Sql): Promise<Locked> {
    const { from, notBefore, takesSuspects, exceptDedupeKeys = [], exceptConcurrencyKeys = [] } = filter;
    const where = whereAll({
      'type = ?': type,
      'lane = ?': from?.lane,
      'run_at >= ?': from?.runAt,
      'crashes < ?': takesSuspects ? undefined : SUSPECT_AFTER,
      '(dedupe_key IN (?)) IS NOT TRUE': exceptDedupeKeys.length > 0 ? exceptDedupeKeys : undefined,
      '(concurrency_key IN (?)) IS NOT TRUE': exceptConcurrencyKeys.length > 0 ? exceptConcurrencyKeys : undefined,
    });
    const rows = await transaction.select<ReadyRow & { bytes: number }>(
      `SELECT ${READY_COLUMNS}, ${SMALL_TEXTS}, ${this.steps.hasAny()} AS hasSteps FROM ${this.queue} WHERE ${where.sql} AND owner = ${OWNER.ready}
         AND ${this.types.isNotPaused(type)} ${notBefore ? `AND ${isFrom(notBefore)}` : ''}
       ORDER BY lane, run_at, id LIMIT ? FOR UPDATE SKIP LOCKED`,
      [...where.parameters, limit],
    );
    let room = MOST_CLAIM_BYTES;
    const fitting = rows.filter(({ bytes }) => (room -= bytes) + bytes > 0);
    const large = new Map(fitting.filter(({ bytes }) => bytes > SMALL_BYTES).map((row) => [row.id, row]));
    if (large.size > 0) {
      const query = `SELECT id, CAST(params AS BINARY) AS payload, CAST(checkpoint AS BINARY) AS checkpoint
        FROM ${this.table} FORCE INDEX (PRIMARY) WHERE id IN (${[...large.keys()].join()})`;
      for (const texts of await transaction.select<ReadyRow>(query))
        Object.assign(large.get(texts.id) as ReadyRow, texts);
    }
    return { rows: fitting, isCut: fitting.length < rows.length };
  }

  /** The next ready jobs, without their parameters. */
  lockReadyKeys(type: string, transaction: Sql): Promise<JobKeys[]> {
    return transaction.select(
      `SELECT ${KEY_COLUMNS} FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.ready}
       ORDER BY lane, run_at, id LIMIT ${MOST_IDS} FOR UPDATE SKIP LOCKED`,
      [type],
    );
  }

  /** The priority of the next ready job, or null if there is none. A paused type has no answer. */
  findTopPriority(type: string, sql: Sql): Promise<{ priority: number | null } | undefined> {
    return sql.selectOne(
      `SELECT (SELECT -lane FROM ${this.queue} WHERE type = ${literal(type)} AND owner = ${OWNER.ready}
         ORDER BY lane LIMIT 1) AS priority FROM DUAL WHERE ${this.types.isNotPaused(type)}`,
    );
  }

  /** For jobs that move to another store. */
  lockWhole(type: string, limit: number, transaction: Sql): Promise<WholeRow[]> {
    return transaction.select(
      `SELECT ${READY_COLUMNS}, params AS payload, checkpoint, priority, error, created_at AS createdAt, run_at AS dueAt
       FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.ready} ORDER BY lane, run_at, id LIMIT ? FOR UPDATE SKIP LOCKED`,
      [type, limit],
    );
  }

  findLastReady(type: string, sql: Sql): Promise<Place | undefined> {
    return sql.selectOne(
      `SELECT lane, CONCAT(run_at) AS runAt, id FROM ${this.queue} WHERE type = ? AND owner = ${OWNER.ready}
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

  findRunning(type: string, sql: Sql): Promise<JobKeys[]> {
    return sql.select(`SELECT ${KEY_COLUMNS} FROM ${this.queue} WHERE type = ? AND owner > 0`, [type]);
  }

  assign(rows: readonly ReadyRow[], owner: number, transaction: Sql): Promise<unknown> {
    return this.update(idsOf(rows), `owner = ${owner}, claims = claims + 1`, transaction);
  }

  /** Takes locked, ready jobs out of the queue. They keep their times, and so their places. */
  async hold(ids: readonly number[], owner: number | string, transaction: Sql): Promise<void> {
    for (const piece of inPieces(ids)) await this.update(piece, `owner = ${owner}`, transaction);
  }

  /** Makes held jobs ready, and answers their ids. Those that an open transaction has locked stay. */
  async release(ids: readonly number[], transaction: Sql): Promise<Set<number>> {
    const released = new Set<number>();
    for (const piece of inPieces(ids)) {
      const free = await this.lockFree(piece, transaction, `owner <= ${OWNER.inLine}`);
      await this.update(free, `owner = ${OWNER.ready}`, transaction);
      for (const id of free) released.add(id);
    }
    return released;
  }

  lockFree(ids: readonly number[], transaction: Sql, where?: string): Promise<number[]> {
    return lockFree(this.table, ids, transaction, where);
  }

  /** In the order of running. */
  findAtGate(type: string, gateId: number, limit: number, sql: Sql): Promise<number[]> {
    return sql.selectValues(
      `SELECT id FROM ${this.queue} WHERE type = ? AND ${isAtGate(gateId)} ORDER BY owner, lane, run_at, id LIMIT ?`,
      [type, limit],
    );
  }

  /** A job that is gone has none. */
  async findOwners(ids: readonly number[], sql: Sql): Promise<Map<number, number>> {
    if (ids.length === 0) return new Map();
    const query = `SELECT id, owner FROM ${this.table} FORCE INDEX (PRIMARY) WHERE id IN (${ids.join()})`;
    return new Map((await sql.select<{ id: number; owner: number }>(query)).map(({ id, owner }) => [id, owner]));
  }

  async mayCommit(ticket: Ticket, transaction: Sql): Promise<boolean> {
    const query = `SELECT 1 FROM ${this.table} WHERE ${matches(ticket)} AND ${NOT_CANCELLED} LOCK IN SHARE MODE`;
    return (await transaction.selectValue(`${READ_LATEST} ${query}`)) !== undefined;
  }

  /** A job that gets further is forgiven its crashes and interruptions. One that saves the same state again is not. */
  async saveCheckpoint(ticket: Ticket, state: string, transaction: Sql): Promise<boolean> {
    const statement = `${READ_LATEST} UPDATE ${this.table}
      SET crashes = IF(checkpoint <=> ?, crashes, 0), interruptions = IF(checkpoint <=> ?, interruptions, 0), checkpoint = ?
      WHERE ${matches(ticket)} AND ${NOT_CANCELLED}`;
    return (await transaction.execute(statement, [state, state, state])) > 0;
  }

  /** A job that has finished a step is forgiven too. */
  async forgive(ticket: Ticket, sql: Sql): Promise<void> {
    await sql.execute(`UPDATE ${this.table} SET crashes = 0, interruptions = 0 WHERE ${matches(ticket)}`);
  }

  async saveProgress(reports: readonly { ticket: Ticket; progress: JobProgress }[], sql: Sql): Promise<void> {
    const cases = reports.map(
      ({ ticket, progress }) => `WHEN ${matches(ticket)} THEN ${literal(JSON.stringify(progress))}`,
    );
    await this.update(
      reports.map(({ ticket }) => ticket.id),
      `progress = CASE ${cases.join(' ')} ELSE progress END`,
      sql,
    );
  }

  async countCrash(ticket: Ticket, sql: Sql): Promise<void> {
    await sql.execute(`UPDATE ${this.table} SET crashes = crashes + 1 WHERE ${matches(ticket)}`);
  }

  async findCancelled(ids: readonly number[], sql: Sql): Promise<number[]> {
    const cancelled: number[] = [];
    for (const piece of inPieces(ids)) {
      const query = `SELECT id FROM ${this.table} FORCE INDEX (PRIMARY) WHERE id IN (${piece.join()}) AND cancel_requested`;
      cancelled.push(...(await sql.selectValues<number>(query)));
    }
    return cancelled;
  }

  async findOwned(types: readonly string[], owner: number, sql: Sql): Promise<Ticket[]> {
    const rows = await sql.select<Omit<Ticket, 'ties' | 'keep'> & Ties>(
      `SELECT id, type AS typeName, owner, claims, ${TIE_COLUMNS} FROM ${this.queue} WHERE type IN (?) AND owner = ?`,
      [types, owner],
    );
    return rows.map((row) => ({ ...row, ties: row, keep: false }));
  }

  delete(ids: readonly number[], sql: Sql): Promise<number> {
    return deleteByIds(this.table, ids, sql);
  }

  /** Deletes what other tables hold of jobs that are gone. Only for transactions at READ COMMITTED. */
  async deleteRowsOf(ids: readonly number[], transaction: Sql): Promise<void> {
    await this.links.deleteFrom(LINK.parent, ids, transaction);
    await this.steps.deleteAllOf(ids, transaction);
  }

  async update(ids: readonly number[], changes: string, sql: Sql, where: string = 'TRUE'): Promise<number> {
    return ids.length === 0 ? 0 : sql.execute(this.updating(ids, changes, where));
  }

  updating(ids: readonly number[], changes: string, where: string): string {
    return `${READ_LATEST} UPDATE ${this.table} FORCE INDEX (PRIMARY) SET ${changes} WHERE ${hasIdIn(ids)} AND ${where}`;
  }
}

function isFrom({ lane, runAt, id }: Place): string {
  return bind('(lane > ? OR (lane = ? AND (run_at > ? OR (run_at = ? AND id >= ?))))', [lane, lane, runAt, runAt, id]);
}
