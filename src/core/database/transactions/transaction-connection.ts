import type { Connection, ResultSetHeader } from 'mysql2';
import { errnoOf } from '../../runtime/errors.js';
import { detached } from '../../runtime/scope.js';
import type { Database } from '../database.js';
import { isInTransaction, send } from '../sql.js';
import { endsTransaction, isConnectionLost, LOCK_WAIT_TIMEOUT } from '../sql-errors.js';
import { isolationLevelOf, timesQueriesOut } from '../typeorm/driver.js';
import { cut, isClosed, type PooledConnection, sendAhead } from '../wire.js';
import type { Begun, Place } from './connection-gate.js';
import { asBlock, type FinalWrite, isRefusal, sendAlone } from './final-write.js';
import type { Level } from './level.js';
import type { StatementKind } from './statement-kind.js';
import type { TransactionOptions } from './transaction.js';
import { PartlyCommittedError, RefusedInTransactionError, unansweredCommits } from './transaction.errors.js';

export type Send<T> = (connection: Connection) => Promise<T>;

const ISOLATION_LEVELS = ['READ UNCOMMITTED', 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'];
const START_OVER = 'ROLLBACK AND CHAIN';
const NO_SUCH_SAVEPOINT = 1305;
const NOT_ALL_ROLLED_BACK = 1196;
const LOOK_EVERY = 500;

const watched = new Set<TransactionConnection>();
let looks: NodeJS.Timeout | undefined;

/** What one transaction says to the server. It takes no connection until its first statement. */
export class TransactionConnection {
  hasBegun = false;
  /** Whether a read may have fixed the snapshot that later ones see. */
  hasSnapshot = false;
  /** Whether the code in it has written or locked anything since it began. */
  hasWork = false;
  /** Whether a read has been sent before it began. */
  hasReadAlone = false;
  /** Who last named each variable, and under `''` who sent the last statement. */
  speakers?: Map<string, object>;
  /** Set once it is known that a part of the work is stored for good. */
  partlyCommitted?: PartlyCommittedError;
  private connection?: PooledConnection;
  private place?: Place;
  private mayChain = false;
  /** Set while a transaction that nobody has used is open on the connection. */
  private unused?: Begun;
  /** Set once the connection is handed over: the answer to the rollback that has followed the commit. */
  private trailingRollback?: ReturnType<typeof send>;
  private isolation?: string;
  /** Whether it has written or locked nothing, so that starting over would lose nothing. */
  private isClean = true;
  private hasSetSession = false;
  private hasTemporaryTable = false;
  private wasUndone = false;
  /** Set when a rollback has left a write in place. */
  private hasLastingWrite = false;
  private idleSince?: number;

  constructor(
    private readonly database: Database,
    private readonly root: Level,
    private readonly options: Pick<TransactionOptions, 'gate' | 'isImplicit' | 'readsAlone' | 'onBegin'>,
  ) {}

  get isInUse(): boolean {
    return watched.has(this);
  }

  get isTaken(): boolean {
    return !!this.connection;
  }

  get isLost(): boolean {
    return !!this.connection && isClosed(this.connection);
  }

  /** Whether a read now would miss what others have committed since an earlier one. */
  get hasOldSnapshot(): boolean {
    return this.hasBegun && this.hasSnapshot && this.presentIsolation === 'REPEATABLE READ';
  }

  async begin(): Promise<void> {
    await this.take(!this.isolation);
    const isolation = this.isolation ?? isolationLevelOf(this.database.dataSource);
    if (isolation && !this.unused) await this.say(`SET TRANSACTION ISOLATION LEVEL ${isolation}`);
    if (!this.unused) await this.say('START TRANSACTION');
    this.unused = undefined;
    this.hasBegun = true;
    this.hasSnapshot = false;
    this.isClean = this.presentIsolation !== 'SERIALIZABLE';
  }

  /** Whether a read may be sent by itself, with no transaction and on any connection, as it would be without Orloj. */
  mayReadAlone(from: Level): boolean {
    return !this.hasBegun && this.needsNoTransaction(from);
  }

  mayEndAfterReads(from: Level): boolean {
    return this.hasBegun && !this.hasWork && this.needsNoTransaction(from);
  }

  /** Only for a transaction that has no work to lose. */
  async letGo(): Promise<void> {
    if (this.hasBegun) await this.rollback();
    this.release();
  }

  /** Holds a connection only for as long as the read takes. */
  async readAlone<T>(run: Send<T>): Promise<T> {
    this.hasReadAlone = true;
    try {
      await this.take(false).catch((error: unknown) => this.lose(error));
      return await run(this.connection as Connection);
    } catch (error) {
      if (isConnectionLost(error) || this.isLost) this.lose(error);
      throw error;
    } finally {
      this.release();
    }
  }

  /** Honours the isolation level of a transaction that the code starts inside this one, or refuses it. */
  demandIsolation(isolation: string): void {
    const present = this.presentIsolation;
    if (!ISOLATION_LEVELS.includes(isolation)) throw new Error(`${isolation} is not an isolation level.`);
    if (ISOLATION_LEVELS.indexOf(isolation) <= ISOLATION_LEVELS.indexOf(present)) return;
    if (this.hasBegun) {
      throw new RefusedInTransactionError(
        `${isolation} is refused, because Orloj's transaction has begun as ${present}. Start this transaction ` +
          'before any other statement, run it in uow.outsideTransaction(), or give the job { transaction: false }.',
      );
    }
    this.isolation = isolation;
  }

  /** Lets go of an earlier read's snapshot, if that loses nothing. */
  async dropSnapshot(): Promise<void> {
    if (this.hasOldSnapshot && this.mayStartOver) await this.startOver();
  }

  /** A savepoint is set only just before its first write, which saves most of them their round trip. */
  send<T>(level: Level, kind: StatementKind, run: Send<T>): Promise<T> {
    level.throwIfUndone();
    this.idleSince = undefined;
    const connection = this.connection as Connection;
    if (kind === 'read') return run(connection);
    const savepoint = this.markSavepoints(level);
    this.isClean = false;
    this.hasWork = true;
    this.hasSetSession ||= kind === 'session';
    this.hasTemporaryTable ||= kind === 'temporary';
    const go = (): Promise<T> => (kind === 'routine' ? this.runRoutine(run) : run(connection));
    return savepoint ? this.say(savepoint).then(go, (error: unknown) => this.lose(error)) : go();
  }

  async undo({ undoneBy }: Level): Promise<void> {
    this.wasUndone = true;
    if (undoneBy === START_OVER) await this.startOver();
    else if (undoneBy) await this.say(undoneBy);
  }

  /** MariaDB fails a statement that would not wait with the error of a timeout, and keeps the transaction. */
  async survives(error: unknown): Promise<boolean> {
    const { query = '' } = error as { query?: string };
    if (errnoOf(error) !== LOCK_WAIT_TIMEOUT || !/\b(NOWAIT|WAIT\s+\d+)\b/i.test(query)) return false;
    return this.say('DO 0').then(isInTransaction, () => false);
  }

  async commit(isLast: boolean, write?: FinalWrite): Promise<void> {
    const connection = this.connection as PooledConnection;
    const inBlock = this.database.watchdog.takesBlocks(connection) ? write : undefined;
    if (write && !inBlock) {
      await sendAlone(connection, write);
      this.root.throwIfUndone();
    }
    const isPlain = !this.isolation && !this.hasSetSession && !this.hasTemporaryTable;
    const chains = isLast && isPlain && this.mayChain && !!this.place?.isWanted();
    const commit = chains ? 'COMMIT AND CHAIN' : 'COMMIT';
    const statement = inBlock ? asBlock(inBlock, commit) : commit;
    const handsOver = chains && this.mayHandOver(connection);
    try {
      await (handsOver ? this.commitAndHandOver(statement) : this.say(statement));
      if (chains && !handsOver) this.unused = { connection };
    } catch (error) {
      if (isConnectionLost(error)) unansweredCommits.add(error as object);
      throw inBlock && isRefusal(error) ? inBlock.refusal() : error;
    }
    this.hasBegun = this.hasWork = false;
    this.isolation = undefined;
  }

  async rollback(): Promise<void> {
    this.hasBegun = false;
    this.wasUndone = true;
    if (!this.trailingRollback) await this.rollBackBy('ROLLBACK').catch(() => this.connection?.destroy());
    else this.hasLastingWrite ||= await this.trailingRollback.then(hasWarnings, () => false);
    if (!this.hasLastingWrite || !this.options.isImplicit) return;
    this.partlyCommitted ??= new PartlyCommittedError(
      'The work failed after it had written to a table without transactions, such as a MyISAM one, and that write ' +
        'stays. Check it before any retry, and move the table to InnoDB or write to it in uow.outsideTransaction().',
    );
  }

  /** It spares the commit of the transaction before it, which is another job's. */
  cut(): void {
    const { connection, place } = this;
    const cutNow = (): void => {
      if (!connection || place !== this.place) return;
      this.unused = undefined;
      cut(connection);
    };
    if (place?.begun?.afterCommit) void place.begun.afterCommit.then(cutNow);
    else cutNow();
  }

  release(): void {
    watched.delete(this);
    // Work that was cut short could not put back what it had set, and the next borrower must not find that.
    if (this.wasUndone && (this.hasSetSession || this.hasTemporaryTable)) this.connection?.destroy();
    const { connection, place, unused } = this;
    this.connection = this.place = this.unused = undefined;
    if (!unused) connection?.release();
    place?.leave(unused);
  }

  /** Has it looked at now and then, until its release. */
  watch(): void {
    watched.add(this);
    looks ??= detached(() => setInterval(lookAtAll, LOOK_EVERY)).unref();
  }

  /** The ping keeps the server, or a proxy, from closing the connection while the work waits for something else. */
  look(): void {
    if (this.root.isBusy) this.idleSince = undefined;
    else if (this.idleSince === undefined) this.idleSince = performance.now();
    else {
      this.connection?.ping(() => {});
      // The whole transaction fails, since the statement that waits may be one that nobody awaits.
      const endless = this.root.findEndlessWait(this.idleSince);
      if (endless) this.root.transaction.fail(endless);
    }
  }

  private needsNoTransaction(from: Level): boolean {
    const { readsAlone, onBegin } = this.options;
    if (!readsAlone || onBegin || this.hasSetSession || this.hasTemporaryTable) return false;
    return !from.isInSavepoint && this.presentIsolation !== 'SERIALIZABLE';
  }

  private async take(takesBegun: boolean): Promise<void> {
    const { gate } = this.options;
    this.watch();
    if (!this.connection) {
      try {
        if (gate) this.place = await gate.enter(takesBegun);
        this.unused = this.place?.begun;
        this.connection = this.unused?.connection;
        this.root.throwIfUndone();
        this.connection ??= await this.database.takeConnection();
      } finally {
        // A rollback does not wait for the pool, and so cannot give back what comes after it.
        if (this.root.state === 'undone') this.release();
      }
      this.mayChain = !!this.connection && !!gate?.mayChain(this.connection);
    }
    this.root.throwIfUndone();
  }

  private mayHandOver(connection: Connection): boolean {
    const { database } = this;
    // After a deadlock, the next transaction would get the session's own level.
    if (this.presentIsolation !== database.isolation) return false;
    // The next statement's time would run out behind a commit that waits.
    return !timesQueriesOut(database.dataSource) && database.takesPipeline(connection);
  }

  /**
   * Gives the connection to the next transaction at once, so that its first statement travels with this commit. The
   * rollback between them undoes a commit that has failed, and after any outcome leaves a new transaction open.
   */
  private commitAndHandOver(commit: string): Promise<unknown> {
    const connection = this.connection as PooledConnection;
    const committing = sendAhead(connection, () => this.say(commit));
    this.trailingRollback = sendAhead(connection, () => this.say(START_OVER));
    this.unused = { connection, afterCommit: this.trailingRollback.catch(() => cut(connection)) };
    this.release();
    return committing;
  }

  private get presentIsolation(): string {
    return this.isolation ?? isolationLevelOf(this.database.dataSource) ?? this.database.isolation;
  }

  /** Code that asked for its transaction relies on one snapshot throughout. */
  private get mayStartOver(): boolean {
    return this.isClean && !!this.options.isImplicit;
  }

  /** Gives the savepoints around a write their way back, and answers the statement that sets it, if any is needed. */
  private markSavepoints(innermost: Level): string | undefined {
    const unmarked: Level[] = [];
    for (let level: Level | undefined = innermost; level && !level.undoneBy; level = level.outer) {
      if (level.kind === 'savepoint') unmarked.push(level);
    }
    if (unmarked.length === 0) return undefined;
    const savepoint = this.mayStartOver ? undefined : `SAVEPOINT orloj_${unmarked.at(-1)?.depth}`;
    for (const level of unmarked) level.undoneBy = savepoint ? `ROLLBACK TO ${savepoint}` : START_OVER;
    return savepoint;
  }

  /**
   * Any end of the transaction takes its savepoints with it. The server's status would miss a routine that commits and
   * then starts another transaction, or fails.
   */
  private async runRoutine<T>(run: Send<T>): Promise<T> {
    await this.say('SAVEPOINT orloj_routine');
    const [ending] = await Promise.allSettled([run(this.connection as Connection)]);
    if (ending.status === 'rejected' && endsTransaction(ending.reason)) throw ending.reason;
    await this.say('RELEASE SAVEPOINT orloj_routine').catch((error: unknown) => {
      if (errnoOf(error) !== NO_SUCH_SAVEPOINT) throw error;
      throw (this.partlyCommitted = new PartlyCommittedError(
        "A procedure or a prepared statement ended Orloj's transaction, so the work before it may be stored. Check " +
          'that before any retry, and call it in uow.outsideTransaction() or give the job { transaction: false }.',
      ));
    });
    if (ending.status === 'rejected') throw ending.reason;
    return ending.value;
  }

  private async startOver(): Promise<void> {
    await this.rollBackBy(START_OVER);
    this.isClean = true;
    this.hasWork = this.hasSnapshot = false;
  }

  private async rollBackBy(statement: string): Promise<void> {
    // A temporary table raises the same warning, and does no harm.
    if (!hasWarnings(await this.say(statement)) || this.hasTemporaryTable) return;
    const [warnings] = await this.say('SHOW WARNINGS');
    this.hasLastingWrite ||= (warnings as { Code: number }[]).some(({ Code }) => Code === NOT_ALL_ROLLED_BACK);
  }

  /** Without its savepoint a level could not be undone alone. */
  private lose(error: unknown): never {
    this.root.transaction.fail(error, true);
    throw error;
  }

  private say(sql: string): ReturnType<typeof send> {
    return send(this.connection as Connection, sql);
  }
}

function hasWarnings([header]: Awaited<ReturnType<typeof send>>): boolean {
  return (header as ResultSetHeader).warningStatus > 0;
}

function lookAtAll(): void {
  for (const connection of watched) connection.look();
  if (watched.size > 0) return;
  clearInterval(looks);
  looks = undefined;
}
