import { Logger } from '@nestjs/common';
import type { Connection, PoolOptions } from 'mysql2';
import { errnoOf } from '../runtime/errors.js';
import { type Events, Topic } from '../runtime/events.js';
import { inCleanContext } from '../runtime/scope.js';
import type { Shutdown } from '../runtime/shutdown.js';
import { settlesWithin } from '../runtime/timers.js';
import { findIdleSessions, isReadOnlyOn, killSessions, type Session, sessionOf } from './sessions.js';
import { sqlOn } from './sql.js';
import { isConnectionLost } from './sql-errors.js';
import { connect, cut, keepAlive, onClose, progressOf, statementOf } from './wire.js';

const LOOK_EVERY = 1000;

// Silences are counted in looks, so that the time for which this process was itself blocked does not count.
const ASK_AFTER = 5;
const ANSWER_WITHIN = 5;
/** The server says that it has nothing to do for the connection. */
const PROVEN_DEAD_AFTER = 10;
/** The server cannot be reached, or short statements hang as well. */
const LIKELY_DEAD_AFTER = 30;
/** The server shows no statement until it has all of it, and a long one may come over a slow line. */
const CHARACTERS_A_LOOK = 100_000;

/** Connections have been found dead, or on a server that is no longer the primary. Their siblings are no better. */
export const CONNECTIONS_STALE = new Topic('Replacing connections');

interface Watch {
  /** Whether all its statements are short ones of Orloj's own. */
  readonly isBrief: boolean;
  session?: Session;
  progress?: string;
  /** Looks since it last moved a byte, or the server gave no reason to doubt it. */
  silence: number;
  /** A connection whose short statement has hung during that silence. It may have been answered since. */
  company?: Watch;
  /** Whether it leads to a server that the address has left, and on which other connections have died. */
  isLeftBehind?: boolean;
}

/** What a new connection to the primary's address finds. */
type Finding =
  | 'unreachable'
  | 'refused'
  | { readonly session?: Session; readonly isReadOnly: boolean; readonly idle: ReadonlyMap<Session, boolean> };

/**
 * Watches every connection to the primary, the host's too. When one falls silent, it asks the server over a new
 * connection whether a statement is under way, so a slow statement is left alone and a dead connection is closed.
 * While all is well it sends nothing, and adds nothing to a statement.
 */
export class Watchdog {
  /** Whether the primary's address leads to a server that takes no writes. */
  isReadOnly = false;
  private readonly logger = new Logger('Orloj');
  private readonly watches = new Map<Connection, Watch>();
  /** Sessions whose connections are gone without the server's knowledge. They keep their locks for hours. */
  private readonly orphans = new Set<Session>();
  private isUnreachable = false;
  private timer?: NodeJS.Timeout;
  private asking?: Promise<Finding>;
  private checkingWrites?: Promise<void>;
  private writesCheckedAt = -Infinity;

  constructor(
    private readonly options: PoolOptions,
    private readonly events: Events,
    private readonly shutdown: Shutdown,
  ) {}

  /** Sends one statement on the connection, ahead of any other. */
  async watch(connection: Connection, isBrief: boolean): Promise<void> {
    const watch: Watch = { isBrief, silence: 0 };
    this.watches.set(connection, watch);
    this.timer ??= inCleanContext(() => setInterval(() => void this.look(), LOOK_EVERY)).unref();
    watch.session = await sessionOf(connection).catch((error: unknown) => {
      this.forget(connection);
      throw error;
    });
    this.isUnreachable = false;
    keepAlive(connection);
    onClose(connection, (isMutual) => {
      if (!isMutual && watch.session?.isOwn) this.orphans.add(watch.session);
      this.forget(connection);
    });
    // The connection that this one replaces may still hold the named locks that it is about to ask for.
    if (isBrief) await this.killOrphans(connection, watch.session);
  }

  /** Whether the connection is the server's own session, with no proxy that speaks the protocol between them. */
  async isDirect(connection: Connection): Promise<boolean> {
    return (this.watches.get(connection)?.session ?? (await sessionOf(connection)))?.isOwn === true;
  }

  /** Whether a block of statements can be sent as one. A proxy might not see the COMMIT in it. */
  takesBlocks(connection: Connection): boolean {
    const session = this.watches.get(connection)?.session;
    return !!session && session.isOwn && session.isMariaDb;
  }

  /** Like `isDirect`, for whoever cannot wait. It is false until the server has said. */
  isKnownDirect(connection: Connection): boolean {
    return this.watches.get(connection)?.session?.isOwn === true;
  }

  /** Each attempt to connect takes seconds to fail, and a process that is stopping has many to make. So it makes none. */
  get hasGivenUp(): Error | undefined {
    if (!this.isUnreachable || !this.shutdown.started) return undefined;
    return Object.assign(new Error('The database does not answer, and the process is stopping.'), { fatal: true });
  }

  /** For whoever has met a read-only server. Answers whether a new connection takes writes, as after a switchover. */
  async findsWritable(): Promise<boolean> {
    if (performance.now() - this.writesCheckedAt >= LOOK_EVERY / 2) {
      this.checkingWrites ??= this.checkWrites().finally(() => (this.checkingWrites = undefined));
    }
    await this.checkingWrites;
    return !this.isReadOnly;
  }

  /** The step of its timer. It never throws. */
  async look(): Promise<void> {
    for (const [connection, watch] of this.watches) if (isSilent(connection, watch)) watch.silence++;
    const suspects = [...this.watches].filter(([, watch]) => isSuspect(watch));
    const hasQuestion = !this.asking && (suspects.length > 0 || this.orphans.size > 0 || this.isUnreachable);
    if (this.isReadOnly) void this.findsWritable();
    if (!hasQuestion) return;
    const hanging = suspects.find(([, { isBrief }]) => isBrief)?.[1];
    for (const [, watch] of suspects) if (!isSuspect(watch.company)) watch.company = hanging;

    const finding = await this.ask();
    const dead = suspects.filter(
      ([connection, watch]) => isSilent(connection, watch) && this.isDead(connection, watch, finding),
    );
    if (dead.length === 0) return;
    this.logger.warn(`Connections to the database have gone silent, and are closed: ${dead.length}.`);
    for (const [connection] of this.hasGivenUp ? this.watches : dead) cut(connection);
    this.events.emit(CONNECTIONS_STALE, undefined);
    const here = typeof finding === 'string' ? undefined : finding.session;
    const left = dead.flatMap(([, { session }]) => (isElsewhere(session, here) ? session?.server : []));
    for (const watch of this.watches.values()) watch.isLeftBehind ||= left.includes(watch.session?.server);
    // An idle one may be dead too, and hold locks. It shows that only when it is asked something.
    for (const connection of this.watches.keys()) if (!progressOf(connection)) connection.ping(() => {});
  }

  private isDead(connection: Connection, watch: Watch, finding: Finding): boolean {
    const { session, silence, isLeftBehind = false } = watch;
    const hasCompany = isSuspect(watch.company);
    if (finding === 'unreachable') return silence >= LIKELY_DEAD_AFTER || this.shutdown.started;
    // The server lives but cannot say, as behind a proxy. A connection that is dead alone is left to TCP's keep-alive.
    if (finding === 'refused' || !session?.isOwn) {
      if (!hasCompany) hear(watch);
      return hasCompany && silence >= LIKELY_DEAD_AFTER;
    }
    // A balancer may have led the question elsewhere, and will lead a later one here.
    if (isElsewhere(session, finding.session)) return hasCompany || isLeftBehind || silence >= LIKELY_DEAD_AFTER;

    const isIdle = finding.idle.get(session);
    if (isIdle === false) hear(watch);
    return (
      isIdle === true &&
      silence >= PROVEN_DEAD_AFTER + Math.floor((statementOf(connection)?.length ?? 0) / CHARACTERS_A_LOOK)
    );
  }

  private async checkWrites(): Promise<void> {
    const finding = await this.ask();
    this.writesCheckedAt = performance.now();
    if (typeof finding === 'string') return;
    if (finding.isReadOnly !== this.isReadOnly) {
      this.logger.warn(finding.isReadOnly ? 'The database is read-only.' : 'The database takes writes again.');
    }
    this.isReadOnly = finding.isReadOnly;
    if (this.isReadOnly) return;
    this.events.emit(CONNECTIONS_STALE, undefined);
    for (const [connection, { isBrief, session }] of this.watches) {
      if (isBrief && isElsewhere(session, finding.session)) cut(connection);
    }
  }

  /** Always over a new connection, since any open one may be dead or lead to the old primary. */
  private ask(): Promise<Finding> {
    return (this.asking ??= inCleanContext(async () => {
      const connection = connect(this.options);
      const finding = this.askOn(connection).catch((error: unknown) =>
        (errnoOf(error) ?? 0) > 0 ? ('refused' as const) : ('unreachable' as const),
      );
      let isAnswered = false;
      for (let look = 0; look < ANSWER_WITHIN && !isAnswered; look++) {
        isAnswered = await settlesWithin(finding, LOOK_EVERY);
      }
      // It is not awaited: after a refused login, mysql2 never calls back.
      if (isAnswered) connection.end(() => {});
      cut(connection);
      this.asking = undefined;
      this.isUnreachable = !isAnswered;
      return isAnswered ? finding : 'unreachable';
    }));
  }

  private async askOn(connection: Connection): Promise<Finding> {
    const sql = sqlOn(connection);
    const session = await sessionOf(connection);
    await this.killOrphans(connection, session);
    const asked = [...this.watches.values()].flatMap((it) => (isSuspect(it) && it.session?.isOwn && it.session) || []);
    const idleIds = await findIdleSessions(
      asked.map(({ id }) => id),
      sql,
    );
    const idle = new Map(asked.map((it) => [it, idleIds.includes(it.id)]));
    return { session, isReadOnly: await isReadOnlyOn(sql), idle };
  }

  /** An id means nothing on another server, or after a restart. */
  private async killOrphans(connection: Connection, here: Session | undefined): Promise<void> {
    const orphans = [...this.orphans];
    const ids = orphans.filter(({ server, boot }) => server === here?.server && boot === here.boot).map(({ id }) => id);
    await killSessions(ids, sqlOn(connection)).catch((error: unknown) => {
      if (isConnectionLost(error)) throw error;
    });
    for (const orphan of orphans) this.orphans.delete(orphan);
  }

  private forget(connection: Connection): void {
    this.watches.delete(connection);
    if (this.watches.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}

/** Whether it has waited since the last call, and moved no byte. Otherwise its silence starts anew. */
function isSilent(connection: Connection, watch: Watch): boolean {
  const before = watch.progress;
  watch.progress = progressOf(connection);
  if (before !== undefined && before === watch.progress) return true;
  hear(watch);
  return false;
}

function hear(watch: Watch): void {
  watch.silence = 0;
  watch.company = undefined;
}

/** One that was closed during its silence stays so. */
function isSuspect(watch: Watch | undefined): boolean {
  return !!watch && watch.silence >= ASK_AFTER;
}

function isElsewhere(session: Session | undefined, other: Session | undefined): boolean {
  return !!session && !!other && session.server !== other.server;
}
