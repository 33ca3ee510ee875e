import type { Database } from '../database/database.js';
import { send } from '../database/sql.js';
import type { Begun, Place } from '../database/transactions/connection-gate.js';
import { inCleanContext } from '../runtime/scope.js';
import type { JobType } from './job-type.js';

/** A request hardly notices a wait for a connection that is held for less than this many milliseconds. */
const BRIEF = 50;
/** What the host has used stays reserved for it this long. */
const HOST_MEMORY = 1000;
/** A connection goes from job to job for this long, and then back through the pool, which may have to replace it. */
const LONGEST_CHAIN = 100;
/** So many brief holders may wait for each connection. Fewer would leave it idle between their bursts. */
const BRIEF_WAITERS = 4;

/** The jobs of one type, as users of the pool. */
export class Tenant {
  held = 0;
  /** Whether its last hold was brief. */
  isBrief = false;
  /** Whether a job has been kept from starting since its line was last short. */
  hasTurnedAway = false;
  readonly waiters: Waiter[] = [];
}

export interface Want {
  readonly tenant: Tenant;
  /** False where someone has chosen how many jobs run at once. They then get all of the pool but one connection. */
  readonly isPaced: boolean;
  /** Whether a connection on which a transaction has just begun would do. */
  readonly takesBegun: boolean;
}

interface Waiter extends Want {
  resolve(place: Place): void;
}

interface Hold {
  readonly tenant: Tenant;
  readonly since: number;
  /** When its connection last came from the pool. */
  readonly chainedSince: number;
}

/**
 * Rations the host's pool among jobs.
 *
 * - One connection always stays free, so that jobs which need a second cannot all wait for each other.
 * - As many again as the host has lately used stay free for it, until jobs are down to a fifth of the pool.
 * - Jobs that keep their connection for long get seven tenths of the pool at most, and one more for each further type.
 * - A free place goes to the type that holds the fewest.
 */
export class PoolShare {
  private readonly tenants = new Map<string, Tenant>();
  private readonly waiting = new Set<Tenant>();
  /** Oldest first. */
  private readonly holds = new Set<Hold>();
  private readonly size: number;
  private host = { connections: 0, seenAt: 0 };
  private isLookDue = false;
  private readonly listeners = new Set<() => void>();

  constructor(private readonly database: Database) {
    this.size = database.poolSize;
  }

  tenantOf(type: string): Tenant {
    let tenant = this.tenants.get(type);
    if (!tenant) this.tenants.set(type, (tenant = new Tenant()));
    return tenant;
  }

  /** Whether a further job of the type would only wait. A few may, where that is brief: each takes over a connection. */
  isBackedUp({ name, transaction }: JobType): boolean {
    // A job with no transaction goes to the pool as the host does, so only holding it back keeps a connection free.
    if (!transaction && this.database.pool.demand >= this.size - 1) return true;
    const tenant = this.tenantOf(name);
    const isBrief = tenant.isBrief && !this.hasLongHold(performance.now());
    if (tenant.waiters.length < (isBrief ? BRIEF_WAITERS * this.size : 1)) return false;
    return (tenant.hasTurnedAway = true);
  }

  /** Tells the listener when a type that was backed up has room again. Answers the way to stop. */
  onRoom(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Whether twice as many jobs of the type would do no harm. */
  hasRoomToDouble(type: JobType): boolean {
    return !this.isBackedUp(type) && (type.transaction || 2 * this.database.pool.demand < this.size);
  }

  enter({ tenant, isPaced, takesBegun }: Want): Promise<Place> {
    return new Promise((resolve) => {
      tenant.waiters.push({ tenant, isPaced, takesBegun, resolve });
      this.waiting.add(tenant);
      this.grant();
    });
  }

  private grant(): void {
    for (let tenant = this.next(0); tenant; tenant = this.next(0)) this.admit(tenant, 0);
    // What the host has reserved comes free with no sign.
    if (this.waiting.size === 0 || this.isLookDue) return;
    this.isLookDue = true;
    inCleanContext(() => setTimeout(() => this.grantAgain(), BRIEF).unref());
  }

  private grantAgain(): void {
    this.isLookDue = false;
    this.grant();
  }

  /** Whose turn it is, if there is room for it. `leaving` holds are about to end. */
  private next(leaving: number): Tenant | undefined {
    const { size } = this;
    const [held, most] = [this.holds.size - leaving, Math.max(1, size - 1)];
    if (this.waiting.size === 0 || held >= most) return undefined;
    const now = performance.now();
    const forJobs = Math.max(Math.ceil(size / 5), most - this.usedByHost(now));
    const forLong = Math.min(forJobs, Math.max(1, Math.floor(0.7 * size)));
    let next: Tenant | undefined;
    for (const tenant of this.waiting) {
      const isBrief = tenant.isBrief && !this.hasLongHold(now);
      const room = !tenant.waiters[0]?.isPaced || tenant.held === 0 ? most : isBrief ? forJobs : forLong;
      if (held < room && (!next || tenant.held < next.held)) next = tenant;
    }
    return next;
  }

  private admit(tenant: Tenant, index: number, begun?: Begun, chainedSince?: number): void {
    const [waiter] = tenant.waiters.splice(index, 1);
    // To the back, so that types which hold as many take turns.
    this.waiting.delete(tenant);
    if (tenant.waiters.length > 0) this.waiting.add(tenant);
    if (tenant.hasTurnedAway && tenant.waiters.length <= (tenant.isBrief ? 2 * this.size : 0)) {
      tenant.hasTurnedAway = false;
      for (const listener of this.listeners) listener();
    }
    const since = performance.now();
    const hold = { tenant, since, chainedSince: chainedSince ?? since };
    tenant.held++;
    this.holds.add(hold);
    waiter?.resolve({
      begun,
      isWanted: () => performance.now() - hold.chainedSince < LONGEST_CHAIN && indexOfTaker(this.next(1)) >= 0,
      leave: (handedOn) => this.leave(hold, handedOn),
    });
  }

  private leave(hold: Hold, begun: Begun | undefined): void {
    const { tenant } = hold;
    const taker = begun && this.next(1);
    const index = indexOfTaker(taker);
    if (begun && index < 0) {
      const { connection } = begun;
      const ending = inCleanContext(() => send(connection, 'ROLLBACK'));
      return void ending
        .then(
          () => connection.release(),
          () => connection.destroy(),
        )
        .then(() => this.leave(hold, undefined));
    }
    tenant.held--;
    tenant.isBrief = performance.now() - hold.since < BRIEF;
    this.holds.delete(hold);
    if (taker) this.admit(taker, index, begun, hold.chainedSince);
    this.grant();
  }

  private hasLongHold(now: number): boolean {
    for (const { since } of this.holds) return now - since > 2 * BRIEF;
    return false;
  }

  private usedByHost(now: number): number {
    const connections = this.database.pool.demand - this.holds.size;
    if (connections >= this.host.connections || now - this.host.seenAt > HOST_MEMORY) {
      this.host = { connections: Math.max(0, connections), seenAt: now };
    }
    return this.host.connections;
  }
}

function indexOfTaker(tenant: Tenant | undefined): number {
  return tenant?.waiters.findIndex(({ takesBegun }) => takesBegun) ?? -1;
}
