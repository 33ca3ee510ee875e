import { Injectable, NotFoundException } from '@nestjs/common';
import { Semaphore } from 'async-mutex';
import { Database } from '../../database/database.js';
import { sideBySide } from '../../database/own-transaction.js';
import type { Sql } from '../../database/sql.js';
import type { CallerTransaction } from '../../database/transactions/surroundings.js';
import { Transactions } from '../../database/transactions/transactions.js';
import { keepingScope, Scoped } from '../../runtime/scope.js';
import { type FollowUp, FollowUpStore } from '../follow-up.store.js';
import { inPieces } from '../job-table.js';
import { InvalidJobError, type JobType } from '../job-type.js';
import { type NewJob, parentJob } from '../job.js';
import { JobStore } from '../job.store.js';
import { NewJobStore } from '../new-job.store.js';
import { Push } from '../push.js';
import { addTo, type GroupProgress, GroupStore, type LockedGroup, totalOf } from './group.store.js';

export type Items<Params> = Iterable<Params> | AsyncIterable<Params>;

/** The members to add. They are checked and stored a piece at a time, so that a million take no more memory than a few. */
export interface Members {
  readonly type: JobType;
  readonly items: Items<object>;
  readonly prepare: (items: readonly object[], groupId: number) => NewJob[];
}

const PIECE = 1000;

type Pieces = AsyncIterable<object[]>;

/** Set in a group's generator. A group that it starts must not wait for the place that its own group holds. */
const inGenerator = new Scoped<true>();

/** Starts groups, adds to them, and finishes each once when its last member has ended. */
@Injectable()
export class Groups {
  /** A generator may query while its group's transaction holds a connection, so those get half of the pool at most. */
  private readonly generating: Semaphore;

  constructor(
    database: Database,
    private readonly store: GroupStore,
    private readonly followUps: FollowUpStore,
    private readonly jobs: JobStore,
    private readonly newJobs: NewJobStore,
    private readonly pusher: Push,
    private readonly transactions: Transactions,
  ) {
    this.generating = new Semaphore(Math.max(1, Math.floor(database.poolSize / 2)));
  }

  /** Answers the group's id. */
  start(members: Members, onFinish: NewJob | undefined, caller: CallerTransaction | undefined): Promise<number> {
    const pieces = readerOf(members);
    return this.within(caller, members, async (transaction) => {
      const id = await this.store.insert(members.type.name, onFinish && JSON.stringify(onFinish), transaction.sql);
      await this.storeMembers(id, members, pieces, transaction).catch(async (error: unknown) => {
        if (caller) await this.store.delete(id, caller.sql).catch(() => {});
        throw error;
      });
      return id;
    });
  }

  /** A running member keeps its group open. Anything else could come just after the group has finished. */
  async add(id: number, members: Members, caller: CallerTransaction | undefined): Promise<number[]> {
    if (parentJob.get()?.groupId !== id) {
      throw new InvalidJobError(`Only a running job of group ${id} can push into it. Give pushGroup all the others.`);
    }
    const pieces = readerOf(members);
    return this.within(caller, members, (transaction) => this.storeMembers(id, members, pieces, transaction));
  }

  async progress(id: number, sql: Sql): Promise<GroupProgress> {
    const group = await this.store.find(id, sql);
    if (!group) throw new NotFoundException(`There is no group ${id}.`);
    return group;
  }

  /** Moves follow-ups that the caller has taken into their groups' counts. */
  async count(followUps: readonly FollowUp[], transaction: Sql): Promise<void> {
    const ids = [...new Set(followUps.flatMap(({ groupId }) => groupId ?? []))].sort((a, b) => a - b);
    await sideBySide(await this.store.lock(ids, transaction), async (group) => {
      const { id } = group;
      for (const followUp of followUps) if (followUp.groupId === id) addTo(group, followUp);
      await this.store.saveTally(id, group, transaction);
      if (group.pending !== 0 || group.finishedAt) return;
      // What is left may add members. If it does not, whoever counts it finishes the group.
      if (!(await this.store.hasFollowUps(id, transaction))) await this.finish(group, transaction);
    });
  }

  private async finish(group: LockedGroup, transaction: Sql): Promise<void> {
    const { id, done, abandoned, cancelled } = group;
    const onFinish = await this.store.findOnFinish(id, transaction);
    const finishedGroup = JSON.stringify({ id, total: totalOf(group), done, abandoned, cancelled });
    const jobs = onFinish ? [{ ...(JSON.parse(onFinish) as NewJob), finishedGroup }] : [];
    const [onFinishId] = jobs.length > 0 ? await this.newJobs.insert(jobs, transaction) : [];
    await this.store.finish(id, onFinishId, transaction);
  }

  private async storeMembers(
    id: number,
    members: Members,
    pieces: Pieces,
    transaction: CallerTransaction,
  ): Promise<number[]> {
    const { type, prepare } = members;
    const ids: number[] = [];
    try {
      for await (const piece of pieces) {
        ids.push(...(await this.pusher.now(prepare(piece, id), transaction)));
      }
    } catch (error) {
      // A bad item may come after others are stored, and a caller may catch that and commit.
      await this.takeBack(type, ids, transaction.sql).catch(() => {});
      throw error;
    }
    await this.followUps.noteNewMembers(type.name, id, ids.length, transaction.sql);
    return ids;
  }

  private async takeBack({ name }: JobType, ids: readonly number[], transaction: Sql): Promise<void> {
    for (const piece of inPieces(ids)) {
      await this.jobs.delete(piece, transaction);
      await this.followUps.noteLinesOf(name, piece, transaction);
    }
  }

  /** A transaction of Orloj's, so that a member which has lost its claim cannot commit it. */
  private within<T>(
    caller: CallerTransaction | undefined,
    { items }: Members,
    work: (transaction: CallerTransaction) => Promise<T>,
  ): Promise<T> {
    if (caller) return work(caller);
    const run = (): Promise<T> => this.transactions.run(work);
    return Symbol.asyncIterator in items && !inGenerator.get() ? this.generating.runExclusive(run) : run();
  }
}

/** A generator's own queries stay where its caller is, out of any transaction that is opened for the group. */
function readerOf({ type, items }: Members): Pieces {
  if (typeof items !== 'object' || !items || !(Symbol.iterator in items || Symbol.asyncIterator in items)) {
    throw new InvalidJobError(`A group of ${type.name} takes an array or another iterable of parameters.`);
  }
  const pieces = piecesOf(items);
  const iterator = inGenerator.run(true, () => ({
    next: keepingScope(() => pieces.next()),
    return: keepingScope(() => pieces.return(undefined)),
  }));
  return { [Symbol.asyncIterator]: () => iterator };
}

/** It gives one piece at least, so that the options of an empty group are checked too. */
async function* piecesOf(items: Items<object>): AsyncGenerator<object[]> {
  const piece: object[] = [];
  if (Symbol.asyncIterator in items) {
    for await (const item of items) if (piece.push(item) === PIECE) yield piece.splice(0);
  } else {
    for (const item of items) if (piece.push(item) === PIECE) yield piece.splice(0);
  }
  yield piece;
}
