import type { Sql } from '../../database/sql.js';
import type { ConnectionGate } from '../../database/transactions/transaction-connection.js';
import { Revocation } from '../../runtime/revocation.js';
import type { JobType } from '../job-type.js';
import { type Claim, type ClaimedJob, ClaimLostError, type JobProgress, type Return } from '../job.js';
import type { HeldClaims } from './held-claims.js';
import type { ClaimTicket } from './job-claim.store.js';
import type { ChosenRow } from './limited-claim.js';

export class MysqlClaim implements Claim {
  readonly job: ClaimedJob;
  readonly ticket: ClaimTicket;
  readonly revocation = new Revocation();
  private readonly uncountStart: ChosenRow['uncountStart'];
  private isDeleted = false;
  /** What the row's count of crashes goes back to, if it was charged one in advance. */
  private uncharged?: number;
  private unsavedProgress?: JobProgress;

  constructor(
    readonly type: JobType,
    { id, payload, failures, crashes, checkpoint, pushedBy, claims, rootSignature, rootTime, uncountStart }: ChosenRow,
    owner: number,
    private readonly held: HeldClaims,
  ) {
    const root = rootSignature && rootTime ? { signature: rootSignature, time: rootTime } : undefined;
    this.job = { id, payload, failures, crashes, checkpoint, pushedBy, root };
    this.ticket = { id, owner, claims: claims + 1 };
    this.uncountStart = uncountStart;
  }

  get gate(): ConnectionGate {
    return this.held.connections;
  }

  async verify(transaction: Sql): Promise<void> {
    this.demand(await this.held.store.isHeld(this.ticket, transaction));
  }

  async saveCheckpoint(state: string, transaction: Sql): Promise<void> {
    this.demand(await this.held.store.saveCheckpoint(this.ticket, state, transaction));
  }

  async completeIn(transaction: Sql): Promise<void> {
    this.demand(await this.held.store.deleteHeld(this.ticket, transaction));
    this.isDeleted = true;
  }

  complete(): void {
    if (this.isDeleted) this.held.forget(this);
    else this.held.complete(this);
  }

  // Finished jobs are written first. Otherwise this one could take the last suspect down with it, already charged.
  async chargeCrash(): Promise<void> {
    this.uncharged = this.job.crashes;
    await this.held.persistently(async (sql) => {
      await this.held.flush();
      await this.held.store.countCrash(this.ticket, sql);
    });
  }

  reportProgress({ done, total, message }: JobProgress): void {
    this.unsavedProgress = { done: Number(done), total: total && Number(total), message: message?.slice(0, 150) };
  }

  async saveProgress(sql: Sql): Promise<void> {
    const progress = this.unsavedProgress;
    this.unsavedProgress = undefined;
    if (progress) await this.held.store.saveProgress(this.ticket, JSON.stringify(progress), sql);
  }

  async giveBack(how: Return, alongside?: (transaction: Sql) => Promise<void>): Promise<boolean> {
    if (how.isUnstarted) alongside ??= this.uncountStart;
    if (how.isUnstarted && !alongside) return this.held.returnUnstarted(this);
    const crashes = how.crashes ?? this.uncharged;
    const write = async (sql: Sql): Promise<boolean> => {
      const isHeld = await this.held.store.giveBack(this.ticket, { ...how, crashes }, sql);
      if (isHeld) await alongside?.(sql);
      return isHeld;
    };
    const wasHeld = await this.held.persistently((sql) =>
      alongside ? this.held.connections.forClaims.transaction(write) : write(sql),
    );
    this.held.forget(this);
    return wasHeld ?? false;
  }

  private demand(isHeld: boolean): void {
    if (!isHeld) throw new ClaimLostError(this.job.id);
  }
}
