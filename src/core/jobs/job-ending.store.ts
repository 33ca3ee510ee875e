import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { sideBySide } from '../database/own-transaction.js';
import { byIds, literal, READ_LATEST, type Sql } from '../database/sql.js';
import { Clock } from '../runtime/clock.js';
import { FollowUpStore, isTied, type JobChange, type Standing, TIE_COLUMNS, type Ties } from './follow-up.store.js';
import { attemptLine, withoutSecrets } from './history/record.js';
import { hasIdIn, idsOf, inPieces, MOST_IDS, OWNER } from './job-table.js';
import type { JobType } from './job-type.js';
import { type JobEnding, type Keepsake, type Remains, remainsOf } from './job-ending.js';
import { SUSPECT_AFTER } from './job.js';
import { JobStore, type ReadyRow, type Ticket } from './job.store.js';
import { LINK, LinkStore } from './link.store.js';
import { StepStore } from './steps/step.store.js';
import { WorkerStore } from './worker.store.js';

const LOGGED_ATTEMPTS = 20;
/** Of results and parameters, in one statement. */
const MOST_CHARACTERS = 1_000_000;

interface Ended {
  readonly ticket: Ticket;
  readonly ending: JobEnding;
}

type TiedRow = Ties & { readonly id: number; readonly type: string; readonly isCancelled: number };

const TIED_ROW = `id, type, cancel_requested AS isCancelled, ${TIE_COLUMNS}`;

/** Every way in which a worker ends a row: its claim ends, its worker is gone, or a twin runs in its place. */
@Injectable()
export class JobEndingStore {
  private readonly table: string;

  constructor(
    database: Database,
    private readonly jobs: JobStore,
    private readonly links: LinkStore,
    private readonly followUps: FollowUpStore,
    private readonly steps: StepStore,
    private readonly workers: WorkerStore,
    private readonly clock: Clock,
  ) {
    this.table = database.table('jobs');
  }

  /** Whether `finish` takes more than one statement for the claim, and so needs a transaction. */
  needsTransaction({ ties, keep }: Ticket): boolean {
    return isTied(ties, keep === false);
  }

  /**
   * Writes how each claim has ended, and answers how many were still held. Those with the same kind of ending share a
   * statement. With `isCommit`, the write is a part of the job's own commit, which a cancellation forbids.
   */
  async finish(
    tickets: readonly Ticket[],
    endings: readonly JobEnding[],
    sql: Sql,
    isCommit: boolean = false,
  ): Promise<number> {
    let held = 0;
    for (const batch of batchesOf(tickets, endings)) {
      const { ticket, ending } = batch[0] as Ended;
      const remains = remainsOf(ending);
      const tied = batch.flatMap((it) => (this.needsTransaction(it.ticket) ? it.ticket : []));
      const [cancelled, written] = await Promise.all([
        tied.length === 0 || isCommit ? undefined : this.lock(idsOf(tied), isHeld(ticket), sql),
        sql.execute(this.statementOf(batch, isCommit)),
      ]);
      held += written;

      if (tied.length === 0 || written === 0) continue;
      const rows = tied.flatMap(({ id, typeName, ties }) =>
        cancelled?.has(id) === false ? [] : { ...ties, id, type: typeName, isCancelled: cancelled?.get(id) ?? 0 },
      );
      const became = !remains ? 'done' : remains.state === 'abandoned' ? 'abandoned' : 'pending';
      await this.followUps.note(
        rows.map((row) => changeOf(row, became, !remains && ticket.keep === false)),
        sql,
      );
    }
    return held;
  }

  /** What `finish` would send as a part of the jobs' commit, if that is only one statement. */
  inOneStatement(tickets: readonly Ticket[], endings: readonly JobEnding[]): string | undefined {
    if (tickets.some((ticket) => this.needsTransaction(ticket))) return undefined;
    const [batch, another] = batchesOf(tickets, endings);
    return batch && !another ? this.statementOf(batch, true) : undefined;
  }

  /** Frees the jobs of workers that are no longer on the list, and counts a crash for each, until it is a suspect. */
  async freeOrphans(types: readonly string[], transaction: Sql): Promise<void> {
    const queue = `${this.table} FORCE INDEX (by_queue)`;
    const owners = await transaction.selectValues<number>(
      `SELECT DISTINCT owner FROM ${queue} WHERE type IN (?) AND owner > 0
         AND owner NOT IN (SELECT id FROM ${this.workers.table})`,
      [types],
    );
    if (owners.length === 0) return;
    const orphans = await transaction.select<TiedRow>(
      `SELECT ${TIED_ROW} FROM ${queue} WHERE type IN (?) AND owner IN (?) FOR UPDATE SKIP LOCKED`,
      [types, owners],
    );
    const attempt = attemptLine('crashed', 'The worker that had claimed it died or was cut off.', this.clock.now());
    const changes = `${this.going('ready', 'run_at')}, crashes = crashes + (crashes < ${SUSPECT_AFTER}), ${logging(attempt)}`;
    for (const rows of inPieces(orphans)) {
      await this.jobs.update(idsOf(rows), changes, transaction);
      await this.followUps.note(
        rows.map((row) => changeOf(row, 'pending')),
        transaction,
      );
    }
  }

  /**
   * Ends the committed, waiting twins of jobs that have just been claimed. An uncommitted twin is locked, and so stays
   * to run later.
   */
  async absorbTwins(type: JobType, claimed: readonly ReadyRow[], transaction: Sql): Promise<void> {
    const originals = new Map(claimed.map((row) => [row.dedupeKey, row]));
    const keys = [...originals.keys()] as string[];
    const twins = `SELECT ${TIED_ROW}, dedupe_key AS dedupeKey FROM ${this.table}`;
    const absorb = async (where: string): Promise<number> => {
      const rows = await transaction.select<TiedRow & { dedupeKey: string }>(
        `${twins} ${where} LIMIT ${MOST_IDS} FOR UPDATE SKIP LOCKED`,
      );
      const { keep } = type;
      if (keep === false) await this.jobs.delete(idsOf(rows), transaction);
      else {
        const twinsOf = new Map(keys.map((key) => [key, [] as number[]]));
        for (const { id, dedupeKey } of rows) twinsOf.get(dedupeKey)?.push(id);
        const twinned = [...twinsOf].filter(([, ids]) => ids.length > 0);
        await sideBySide(twinned, ([key, ids]) => {
          const { id: mergedInto, payload } = originals.get(key) as ReadyRow;
          const conclusion = JSON.stringify({ mergedInto });
          const keepsake = { id: 0, conclusion, payload: withoutSecrets(type, String(payload)) };
          return this.jobs.update(ids, this.done(keep, [keepsake]), transaction);
        });
      }
      await this.followUps.note(
        rows.map((row) => changeOf(row, 'done', type.keep === false)),
        transaction,
      );
      return rows.length;
    };
    while (
      (await absorb(`FORCE INDEX (by_twin) WHERE twin_key IN (${literal(keys)}) AND ${this.steps.isUnbegun()}`)) ===
      MOST_IDS
    );

    const delayed = await transaction.selectValues<number>(
      `SELECT job.id ${this.links.jobsNamed(LINK.delayedTwin, ...keys)}`,
    );
    for (const ids of inPieces(delayed)) {
      const among = `FORCE INDEX (PRIMARY) WHERE id IN (${ids.join()})`;
      await absorb(
        `${among} AND owner = ${OWNER.delayed} AND dedupe_key IN (${literal(keys)}) AND ${this.steps.isUnbegun()}`,
      );
      // Only rows that are not locked: an open transaction may be giving one this very link again.
      const free = await this.jobs.lockFree(ids, transaction);
      const owners = await this.jobs.findOwners(ids, transaction);
      const spent = ids.filter((id) => !owners.has(id) || (free.includes(id) && owners.get(id) !== OWNER.delayed));
      await this.links.deleteKind(LINK.delayedTwin, spent, transaction);
    }
  }

  /** For each of the jobs that is still held, whether it has been cancelled. */
  private async lock(ids: readonly number[], where: string, transaction: Sql): Promise<Map<number, number>> {
    const rows = await transaction.select<{ id: number; isCancelled: number }>(
      `SELECT id, cancel_requested AS isCancelled FROM ${this.table} FORCE INDEX (PRIMARY)
       WHERE id IN (${ids.join()}) AND ${where} FOR UPDATE`,
    );
    return new Map(rows.map(({ id, isCancelled }) => [id, isCancelled]));
  }

  private statementOf(batch: readonly Ended[], isCommit: boolean): string {
    const { ticket, ending } = batch[0] as Ended;
    const ids = batch.map((it) => it.ticket.id);
    const where = `${isHeld(ticket)}${isCommit ? ' AND NOT cancel_requested' : ''}`;
    const remains = remainsOf(ending);
    if (remains) return this.jobs.updating(ids, this.leaving(remains, ticket), where);
    if (ticket.keep !== false) return this.jobs.updating(ids, this.done(ticket.keep, batch.map(keepsakeOf)), where);
    // In the handler's own transaction, a scan would lock the gaps that it passes.
    if (isCommit && ids.length > 1) return `${READ_LATEST} DELETE found FROM ${byIds(this.table, ids)} WHERE ${where}`;
    // Only the form for several tables takes an index hint, which one key does not need.
    const from = ids.length === 1 ? `FROM ${this.table}` : `job FROM ${this.table} job FORCE INDEX (PRIMARY)`;
    return `${READ_LATEST} DELETE ${from} WHERE ${hasIdIn(ids)} AND ${where}`;
  }

  private done(keep: number, keepsakes: readonly (Keepsake & { id: number })[]): string {
    const each = (valueOf: (keepsake: Keepsake) => unknown, usual: unknown, otherwise = literal(usual)): string => {
      const odd = new Map<unknown, number[]>();
      for (const keepsake of keepsakes) {
        const value = valueOf(keepsake);
        if (value !== usual && !odd.get(value)?.push(keepsake.id)) odd.set(value, [keepsake.id]);
      }
      if (odd.size === 0) return otherwise;
      if (keepsakes.length === 1) return literal([...odd.keys()][0]);
      const cases = [...odd].map(([value, ids]) => `WHEN id IN (${ids.join()}) THEN ${literal(value)}`);
      return `CASE ${cases.join(' ')} ELSE ${otherwise} END`;
    };
    return `due_at = run_at, owner = ${OWNER.done}, run_at = ${this.clock.sqlIn(keep)}, finished_at = ${this.clock.sql},
      took = ${each(({ took }) => took, 0)}, ending = ${each(({ conclusion }) => conclusion, undefined)},
      params = ${each(({ payload }) => payload, undefined, 'params')}, error = NULL, checkpoint = NULL, context = NULL,
      room = NULL`;
  }

  private leaving(remains: Remains, { uncharged }: Ticket): string {
    const { state, delay = 0, failures = 'failures', crashes = uncharged ?? 'crashes', error, attempt } = remains;
    // A job that goes back as ready keeps its place in the queue.
    return `${this.going(state, state === 'ready' ? 'run_at' : this.clock.sqlIn(delay))}, failures = ${failures},
      is_asleep = ${!!remains.isAsleep}, crashes = ${crashes}, interruptions = ${remains.interruptions ?? 'interruptions'},
      error = COALESCE(${literal(error)}, error)${attempt ? `, ${logging(attempt)}` : ''}`;
  }

  /** A job that was cancelled while it ran stays cancelled, wherever it was going. */
  private going(state: Remains['state'], runAt: string): string {
    const now = this.clock.sql;
    return `owner = IF(cancel_requested, ${OWNER.cancelled}, ${OWNER[state]}), run_at = IF(cancel_requested, ${now}, ${runAt}),
      finished_at = IF(cancel_requested OR ${state === 'abandoned'}, ${now}, NULL)`;
  }
}

function isHeld({ owner, claims }: Ticket): string {
  return `owner = ${owner} AND claims = ${claims}`;
}

function logging(attempt: string): string {
  const newline = literal('\n');
  return `attempt_log = SUBSTRING_INDEX(CONCAT_WS(${newline}, attempt_log, ${literal(attempt)}), ${newline}, -${LOGGED_ATTEMPTS})`;
}

function changeOf({ id, type, isCancelled, ...ties }: TiedRow, standing: Standing, isRemoved?: boolean): JobChange {
  return {
    type,
    id,
    ties,
    was: 'pending',
    became: isCancelled && standing !== 'done' ? 'cancelled' : standing,
    isRemoved,
  };
}

function keepsakeOf({ ticket: { id }, ending }: Ended): Keepsake & { id: number } {
  const { took, conclusion, payload } = ending as Keepsake;
  return { id, took, conclusion, payload };
}

/** Sorts claims into batches that can share a statement. */
function batchesOf(tickets: readonly Ticket[], endings: readonly JobEnding[]): Ended[][] {
  const batches: Ended[][] = [];
  let characters = 0;
  let firstOpen = 0;
  for (const [index, ticket] of tickets.entries()) {
    const ending = endings[index] as JobEnding;
    const { conclusion = '', payload = '' } = ending as Keepsake;
    characters += conclusion.length + payload.length;
    if (characters > MOST_CHARACTERS) [firstOpen, characters] = [batches.length, conclusion.length + payload.length];
    const at = batches.findLastIndex(([first]) => first && mayShare(first, ticket, ending));
    const batch = at >= firstOpen ? batches[at] : undefined;
    if (batch && batch.length < MOST_IDS) batch.push({ ticket, ending });
    else batches.push([{ ticket, ending }]);
  }
  return batches;
}

function mayShare({ ticket: first, ending: its }: Ended, ticket: Ticket, ending: JobEnding): boolean {
  const { owner, claims, uncharged, keep } = ticket;
  const isAlike = its === ending || (its.kind === 'done' && ending.kind === 'done');
  return (
    isAlike && first.owner === owner && first.claims === claims && first.uncharged === uncharged && first.keep === keep
  );
}
