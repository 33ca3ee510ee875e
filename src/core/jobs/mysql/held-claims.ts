import { Injectable, Logger } from '@nestjs/common';
import { setImmediate, setTimeout as delay } from 'node:timers/promises';
import type { Sql } from '../../database/sql.js';
import { messageOf } from '../../runtime/errors.js';
import { detached } from '../../runtime/scope.js';
import { Shutdown } from '../../runtime/shutdown.js';
import { ClaimLostError, JobCancelledError } from '../job.js';
import { JobClaimStore } from './job-claim.store.js';
import { JobConnections } from './job-connections.js';
import type { MysqlClaim } from './mysql-claim.js';

const RETRY_EVERY = 500;
/** From 1,000 values on, MariaDB rewrites an IN list into a subquery. */
const MOST_IDS = 900;

/** The claims that this process holds, kept in step with the table. */
@Injectable()
export class HeldClaims {
  private readonly claims = new Map<number, MysqlClaim>();
  private readonly completed: MysqlClaim[] = [];
  private isFlushDue = false;
  private returning?: { readonly owner: number; readonly ids: number[]; readonly written: Promise<unknown> };

  constructor(
    readonly store: JobClaimStore,
    readonly connections: JobConnections,
    private readonly shutdown: Shutdown,
  ) {}

  get isEmpty(): boolean {
    return this.claims.size === 0;
  }

  add(claim: MysqlClaim): void {
    this.claims.get(claim.job.id)?.revocation.revoke(new ClaimLostError(claim.job.id));
    this.claims.set(claim.job.id, claim);
  }

  forget(claim: MysqlClaim): void {
    if (this.claims.get(claim.job.id) === claim) this.claims.delete(claim.job.id);
  }

  loseAll(): void {
    for (const { job, revocation } of this.claims.values()) revocation.revoke(new ClaimLostError(job.id));
  }

  /** Deletes a job that had nothing to commit, together with all others that end before the connection is free. */
  complete(claim: MysqlClaim): void {
    this.completed.push(claim);
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    const flushing = detached(async () => {
      await setImmediate();
      while (this.completed.length > 0 && (await this.persistently(() => this.flush().then(() => true))));
      this.isFlushDue = false;
    });
    this.shutdown.background('Removing finished jobs', flushing);
  }

  async flush(): Promise<void> {
    if (this.completed.length === 0) return;
    await this.connections.forCompletions.inTurn(async (sql) => {
      for (let left = this.completed.length; left > 0;) left -= await this.deleteOldest(sql);
    });
  }

  /** A worker gives back all that it has claimed ahead at once, so those share a statement. */
  async returnUnstarted(claim: MysqlClaim): Promise<boolean> {
    const { id, owner } = claim.ticket;
    if (this.claims.get(id) !== claim) return false;
    if (this.returning?.owner !== owner || this.returning.ids.length === MOST_IDS) {
      const ids: number[] = [];
      const written = Promise.resolve().then(() => {
        this.returning = undefined;
        return this.persistently((sql) => this.store.giveBackUnstarted(ids, owner, sql));
      });
      this.returning = { owner, ids, written };
    }
    this.returning.ids.push(id);
    await this.returning.written;
    this.forget(claim);
    return true;
  }

  /** Repeats a write through an outage. At shutdown it gives up, and the job goes back as a dead worker's would. */
  async persistently<T>(write: (sql: Sql) => Promise<T>): Promise<T | undefined> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await write(this.sql);
      } catch (error) {
        if (attempt === 1) this.complain(error);
        if (this.shutdown.started) return undefined;
        await delay(RETRY_EVERY);
      }
    }
  }

  /** Writes progress, passes on cancellations, and returns jobs whose claim committed without this process hearing. */
  async reconcile(owner: number, types: readonly string[]): Promise<void> {
    // In a turn of its own on the connection, so that no claim falls between the read and the comparison.
    await this.connections.forClaims.inTurn(async (sql) => {
      for (const { isCancelled, ...ticket } of await this.store.findOwned(types, owner, sql)) {
        const claim = this.claims.get(ticket.id);
        if (claim && isCancelled) claim.revocation.revoke(new JobCancelledError(ticket.id));
        if (!claim) await this.store.giveBack(ticket, { state: 'ready' }, sql);
      }
    });
    for (const claim of this.claims.values()) await claim.saveProgress(this.sql);
  }

  private async deleteOldest(sql: Sql): Promise<number> {
    const owner = this.completed[0]?.ticket.owner ?? 0;
    const others = this.completed.findIndex(({ ticket }) => ticket.owner !== owner);
    const ids = this.completed.slice(0, Math.min(others < 0 ? Infinity : others, MOST_IDS)).map(({ job }) => job.id);
    await this.store.deleteOwned(ids, owner, sql);
    for (const claim of this.completed.splice(0, ids.length)) this.forget(claim);
    return ids.length;
  }

  private get sql(): Sql {
    return this.connections.forClaims.sql;
  }

  private complain(error: unknown): void {
    new Logger('Jobs').warn(`A job stays claimed until its state can be written: ${messageOf(error)}`);
  }
}
