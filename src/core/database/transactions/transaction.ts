import { Logger } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import { messageOf, stackOf } from '../../runtime/errors.js';
import type { Database } from '../database.js';
import { inLockOrder } from '../shared-sql.js';
import type { Sql } from '../sql.js';
import { endsTransaction } from '../sql-errors.js';
import type { ConnectionGate } from './connection-gate.js';
import { type FinalWrite, sendAlone } from './final-write.js';
import { Level } from './level.js';
import type { StatementKind } from './statement-kind.js';
import {
  afterEndOf,
  type Fence,
  inLevel,
  levelAround,
  savepointStartedHere,
  scopedFences,
  standingFences,
} from './surroundings.js';
import { type Send, TransactionConnection } from './transaction-connection.js';
import { PartlyCommittedError } from './transaction.errors.js';

export interface TransactionOptions {
  /** The code inside did not ask for a transaction, as a job's handler does not. */
  readonly isImplicit?: boolean;
  /** Until it writes or locks, it holds a connection only while a read runs. Those reads share no snapshot. */
  readonly readsAlone?: boolean;
  readonly gate?: ConnectionGate;
  /**
   * Runs after everything else that waits for the commit, unless there is nothing to commit. A write that it answers
   * shares the COMMIT's round trip where the server allows.
   */
  readonly last?: (transaction: Sql) => Promise<void> | FinalWrite;
  /** Runs inside the transaction as soon as it has begun. */
  readonly onBegin?: (transaction: Transaction) => Promise<void>;
}

/** What waits for the fate of a level's work. `committed` and `undone` run outside that level. */
export interface Hook {
  readonly level: Level;
  readonly beforeCommit?: () => Promise<void>;
  readonly committed?: () => unknown;
  readonly undone?: (cause: unknown) => unknown;
}

/** A transaction that Orloj opened: whose turn it is on its connection, and how it ends. */
export class Transaction {
  readonly root = new Level(this, 'transaction');
  readonly connection: TransactionConnection;
  readonly fencesAtStart = scopedFences.get();
  /** Whether a deadlock, a lost connection or the like ended it, which is no fault of its work. */
  wasEndedByDatabase = false;
  private readonly hooks: Hook[] = [];
  private readonly extraFences: Fence[] = [];
  private readonly endHooks: (() => void | Promise<void>)[] = [];
  /** Those that `onBegin` has added. */
  private hooksOfBegin: Hook[] = [];
  private cause: unknown;
  private quiet?: Promise<unknown>;
  private closing?: Promise<void>;

  constructor(
    readonly database: Database,
    private readonly options: TransactionOptions,
  ) {
    this.connection = new TransactionConnection(database, this.root, options);
  }

  get dataSource(): DataSource {
    return this.database.dataSource;
  }

  get isOpen(): boolean {
    return this.root.state === 'open';
  }

  /** The level of the running code, or the outermost one for code that is elsewhere. */
  get level(): Level {
    const level = levelAround(this.dataSource);
    return level?.transaction === this ? level : this.root;
  }

  get sql(): Sql {
    return this.level.sql;
  }

  afterCommit(hook: () => unknown): void {
    this.level.afterCommit(hook);
  }

  addHook(hook: Hook): void {
    const state = hook.level.live?.state ?? 'kept';
    if (state === 'open') this.hooks.push(hook);
    else void this.tell([hook], state, this.cause);
  }

  addFence(fence: Fence): void {
    this.extraFences.push(fence);
  }

  onEnd(hook: () => void | Promise<void>): void {
    this.endHooks.push(hook);
  }

  /** Sends one statement in its turn. If the transaction commits before that comes, `onPool` runs in its place. */
  async send<T>(from: Level, kind: StatementKind, run: Send<T>, onPool: () => Promise<T>): Promise<T> {
    const level = from.takeFreeTurn() ?? (await this.waitForTurn(from));
    if (!level) return onPool();
    const { connection, options } = this;
    level.isSending = true;
    if (kind === 'read' && connection.mayReadAlone(level))
      return connection.readAlone(run).finally(() => level.passTurn());
    try {
      if (!connection.hasBegun) {
        await connection.begin();
        if (options.onBegin) await this.announceBegin(level, options.onBegin);
      }
      const result = await connection.send(level, kind, run);
      // A write that was in flight at a rollback must not pass for stored.
      if (kind !== 'read') level.throwIfUndone();
      return result;
    } catch (error) {
      if (!this.isOpen) this.root.throwIfUndone();
      const isLost =
        !connection.hasBegun || connection.isLost || (endsTransaction(error) && !(await connection.survives(error)));
      if (isLost || error instanceof PartlyCommittedError) this.fail(error, isLost);
      throw error;
    } finally {
      level.passTurn();
    }
  }

  /** Opens a nested level in its turn. Answers none if the transaction commits before that comes. */
  async nest(from: Level, kind: 'savepoint' | 'turn'): Promise<Level | undefined> {
    const outer = from.takeFreeTurn() ?? (await this.waitForTurn(from));
    outer?.throwIfUndone();
    return outer && new Level(this, kind, outer, this.hooks.length);
  }

  /** Passes a nested level's work on to the level around it, once all that is under way in it has ended. */
  async keep(level: Level): Promise<void> {
    if (!level.takeFreeTurn()) await this.waitForTurn(level);
    level.throwIfUndone();
    // A nested transaction that has only read is all that kept the connection.
    if (level.kind === 'savepoint' && this.connection.mayEndAfterReads(level.outer as Level)) {
      await this.connection.letGo();
      level.throwIfUndone();
    }
    level.markKept();
    level.outer?.passTurn();
  }

  /** Rolls a savepoint back. Its statement under way, and all that come from it later, are refused. */
  async undo(level: Level, cause: unknown): Promise<void> {
    const { outer } = level;
    if (level.state !== 'open' || !outer) return;
    outer.isSending = true;
    await level.markUndone(cause);
    if (outer.state === 'open') await this.connection.undo(level).catch((error: unknown) => this.fail(error, true));
    const undone: Hook[] = [];
    for (const hook of this.hooks.splice(level.firstHook))
      (hook.level.isWithin(level) ? undone : this.hooks).push(hook);
    outer.passTurn();
    await this.tell(undone, 'undone', cause, outer);
  }

  /** Runs work with the connection to itself, or `otherwise` if the transaction commits before its turn comes. */
  async exclusively<T>(from: Level, work: () => Promise<T>, otherwise: () => Promise<T>): Promise<T> {
    const turn = await this.nest(from, 'turn');
    if (!turn) return otherwise();
    try {
      return await inLevel(turn, work);
    } finally {
      // It fails only after a rollback further out, of which the work has heard or will hear by itself.
      await this.keep(turn).catch(() => {});
    }
  }

  /** Lets work that the holder of a turn awaits, such as a subscriber, send statements within that turn. */
  async lendTurn<T>(held: Level, work: () => Promise<T>): Promise<T> {
    held.throwIfUndone();
    const turn = new Level(this, 'turn', held);
    try {
      return await inLevel(turn, work);
    } finally {
      if (!turn.takeFreeTurn()) await this.waitForTurn(turn);
      turn.markKept();
    }
  }

  /** Ends a transaction that nothing has used or waits on, as most quick jobs' are. Answers whether it was one. */
  endIfUnused(): boolean {
    const isUnused = this.root.isFree && !this.connection.isInUse && this.hooks.length + this.endHooks.length === 0;
    if (isUnused) this.root.markKept();
    return isUnused;
  }

  /** Runs the work's last step when all that is under way in the transaction has ended. */
  whenQuiet(step: () => Promise<void> | undefined): Promise<void> | undefined {
    const later = async (): Promise<void> => step();
    return this.root.isFree ? step() : this.exclusively(this.root, later, later);
  }

  async commit(): Promise<void> {
    const hooks = await this.commitSoFar(true);
    await this.close();
    if (hooks.length > 0) await this.tell(hooks, 'kept');
  }

  /** Commits together with the given statement, and stays open for more. */
  async checkpoint(save: (transaction: Sql) => Promise<void>): Promise<void> {
    this.root.throwIfUndone();
    if (this.level.live !== this.root || savepointStartedHere()) {
      throw new Error('A checkpoint cannot commit from inside a nested transaction, or after the job has ended.');
    }
    const hooks = await this.commitSoFar(false, save).catch((error: unknown) => {
      this.fail(error);
      throw error;
    });
    await this.tell(hooks, 'kept');
  }

  /** Gives its connection back and stays open, unless it has something to commit. Answers whether it could. */
  letGo(): Promise<boolean> {
    const { connection } = this;
    const letGo = async (): Promise<boolean> => {
      if (connection.hasWork) return false;
      await connection.letGo();
      const ended = this.hooksOfBegin.splice(0);
      this.hooks.push(...this.hooks.splice(0).filter((hook) => !ended.includes(hook)));
      await this.tell(ended, 'undone');
      return true;
    };
    return this.exclusively(this.root, letGo, async () => true);
  }

  /** Refuses all further work, and with it the commit. */
  fail(cause: unknown, byDatabase: boolean = false): void {
    if (!this.isOpen) return;
    this.cause = cause;
    this.wasEndedByDatabase = byDatabase;
    this.quiet = this.root.markUndone(cause);
  }

  async rollback(cause?: unknown): Promise<void> {
    this.fail(cause);
    await this.close();
    await this.tell(this.hooks.splice(0), 'undone', this.cause);
  }

  /** Rolls back without waiting for a statement under way. */
  abort(cause: unknown): Promise<void> {
    if (this.isOpen && this.root.isBusy) this.connection.cut();
    return this.rollback(cause);
  }

  /** Answers the hooks of the work that it has committed. */
  private async commitSoFar(ends: boolean, save?: (transaction: Sql) => Promise<void>): Promise<Hook[]> {
    const { root, connection, options } = this;
    let turn = root.takeFreeTurn() ? new Level(this, 'turn', root) : ((await this.nest(root, 'turn')) as Level);
    const outer = turn;
    if (this.hooks.some((hook) => hook.beforeCommit)) {
      // A hook may add hooks, which run after all those already waiting.
      for (const { beforeCommit } of this.hooks) if (beforeCommit) await inLevel(outer, beforeCommit);
      turn = (await this.nest(outer, 'turn')) as Level;
    }
    // From here on nothing but Orloj's own statements comes before the COMMIT.
    const { sql } = turn;
    const hasWork = connection.hasBegun || (connection.hasReadAlone && this.hooks.length > 0);
    const last = save ? save(sql) : hasWork ? options.last?.(sql) : undefined;
    let write = last instanceof Promise ? undefined : last;
    if (last instanceof Promise) await last;
    if (connection.hasBegun || write) {
      const fences = [...standingFences(), ...this.extraFences].sort((a, b) => inLockOrder(a.lockName, b.lockName));
      // The write may wait for its row, and a fence on a lock would keep that lock from being renewed meanwhile.
      if (write && fences.some(({ lockName }) => lockName)) write = await this.sendAhead(turn, write);
      for (const fence of fences) await fence(sql, this);
      const commit = (): Promise<void> => connection.commit(ends, write);
      // Where it has begun, it is sent as a read, because it needs no savepoint.
      await this.send(turn, connection.hasBegun ? 'read' : 'write', commit, async () => {});
    }
    turn.throwIfUndone();
    turn.markKept();
    outer.markKept();
    if (ends) root.markKept();
    else root.passTurn();
    this.hooksOfBegin = [];
    return this.hooks.splice(0);
  }

  private async sendAhead(turn: Level, write: FinalWrite): Promise<undefined> {
    await this.send(
      turn,
      'write',
      (connection) => sendAlone(connection, write),
      async () => {},
    );
  }

  private async announceBegin(level: Level, onBegin: (transaction: Transaction) => Promise<void>): Promise<void> {
    const before = this.hooks.length;
    await this.lendTurn(level, () => onBegin(this));
    this.hooksOfBegin = this.hooks.slice(before);
    this.connection.hasWork = false;
  }

  private waitForTurn(from: Level): Promise<Level | undefined> {
    if (this.isOpen) this.connection.watch();
    return from.waitForTurn();
  }

  private close(): Promise<void> {
    return (this.closing ??= this.giveConnectionBack());
  }

  private async giveConnectionBack(): Promise<void> {
    if (this.quiet && this.connection.isTaken) await this.quiet;
    if (this.connection.hasBegun) await this.connection.rollback();
    this.connection.release();
    for (const hook of this.endHooks) await hook();
  }

  /** The work's fate is settled, so a hook's failure is only logged. */
  private async tell(hooks: readonly Hook[], fate: 'kept' | 'undone', cause?: unknown, within?: Level): Promise<void> {
    for (const { committed, undone } of hooks) {
      try {
        const hook = (): unknown => (fate === 'kept' ? committed?.() : undone?.(cause));
        const result = within ? inLevel(within, hook) : afterEndOf(this, hook);
        if (result instanceof Promise) await result;
      } catch (error) {
        new Logger('Orloj').error(`A listener to a transaction's end failed: ${messageOf(error)}`, stackOf(error));
      }
    }
  }
}
