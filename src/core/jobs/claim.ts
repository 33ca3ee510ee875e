import type { Sql } from '../database/sql.js';
import type { FinalWrite } from '../database/transactions/final-write.js';
import { Revocation } from '../runtime/revocation.js';
import { isInLine, type Ties } from './follow-up.store.js';
import type { JobType } from './job-type.js';
import { type JobEnding, UNSTARTED } from './job-ending.js';
import type { ClaimedJob, JobProgress } from './job.js';
import type { JobKeys, Ticket } from './job.store.js';
import type { ChosenRow } from './limits.js';

/** One worker's hold on one job. */
export class Claim {
  /** Its source revokes it when the job is cancelled or has gone to another worker. */
  readonly revocation = new Revocation();
  /** Its source writes this with the next heartbeat. */
  unsavedProgress?: JobProgress;
  /** Set when its handler has asked that no job of its type start for a while. */
  restsItsType?: true;
  isPostponed = false;
  /** False once its parameters are known to have nothing that history must not keep. */
  mayHaveSecrets = true;
  /** Set once its ending is a part of its job's transaction. */
  isFinished = false;
  /** Whether Orloj, and not a chosen number, decides how many jobs run beside it. */
  isPaced = false;

  constructor(
    readonly type: JobType,
    readonly job: ClaimedJob,
    readonly source: ClaimSource,
    /** Whether other jobs with its key may be waiting for it. */
    readonly isInLine: boolean = false,
  ) {}
}

export interface ClaimTerms {
  /** Whether rate limits hold. */
  readonly throttle: boolean;
  /** While false, a source that can leaves the suspects where they are. */
  readonly takesSuspects: boolean;
  /** Called if jobs were held or cut off, so that more may be ready although fewer were claimed than asked for. */
  readonly onShort?: () => void;
}

/** Where a worker gets jobs, and ends them. Methods that take a transaction throw once the claim is gone. */
export interface ClaimSource {
  /** Set where the source's server can hang while MySQL works. A worker then goes on with its other types. */
  readonly mayBeLate?: boolean;
  /** Those of the types that may have a job to claim. */
  findReady(types: readonly JobType[]): Promise<JobType[]>;
  claim(type: JobType, limit: number, terms: ClaimTerms): Promise<Claim[]>;
  /** Counts a crash in advance. Any ending of the run takes it back. */
  chargeCrash(claim: Claim): Promise<void>;
  verify(claim: Claim, transaction: Sql): Promise<void>;
  /** Saves the state inside the transaction, where the source can. `checkpointCommitted` follows the commit. */
  saveCheckpoint(claim: Claim, state: string, transaction: Sql): Promise<void>;
  checkpointCommitted?(claim: Claim, state: string): Promise<void>;
  /** Makes the jobs' ends a part of their own transaction, where the source can. `finish` follows the commit. */
  commitWith(claims: readonly Claim[], endings: readonly JobEnding[], transaction: Sql): Promise<void> | FinalWrite;
  /** Lets no job with the same key start for a while. Only a source that has keys can. */
  restKeyOf?(claim: Claim, milliseconds: number): Promise<void>;
  /**
   * Ends each claim with its ending, and answers whether all were still this worker's. Where all the jobs are
   * done there is nothing to wait for: that is written a moment later, together with others.
   */
  finish(claims: readonly Claim[], endings: readonly JobEnding[]): Promise<boolean> | undefined;
  /** Writes the endings that are still held back. */
  flush(): Promise<void>;
}

/** Returns jobs that have not started. Those of one type may have come from both stores. */
export async function giveBack(claims: readonly Claim[]): Promise<void> {
  const writes = [...new Set(claims.map(({ source }) => source))].map(async (source) => {
    const own = claims.filter((claim) => claim.source === source);
    return source.finish(
      own,
      own.map(() => UNSTARTED),
    );
  });
  await Promise.all(writes);
}

export class RowClaim extends Claim implements Ticket {
  readonly id: number;
  readonly claims: number;
  readonly uncountStart: ChosenRow['uncountStart'];
  readonly typeName: string;
  readonly keep: number | false;
  readonly ties: Ties & JobKeys;
  readonly hasSteps: boolean;
  readonly createdAt: string;
  uncharged?: number;

  constructor(
    type: JobType,
    row: ChosenRow,
    readonly owner: number,
    source: ClaimSource,
  ) {
    const { id, payload, failures, crashes, interruptions, checkpoint, pushedBy, context } = row;
    const { rootSignature, rootTime, groupId, finishedGroup } = row;
    const root = rootSignature && rootTime ? { signature: rootSignature, time: rootTime } : undefined;
    super(
      type,
      { id, payload, failures, crashes, interruptions, checkpoint, pushedBy, context, groupId, finishedGroup, root },
      source,
      isInLine(row),
    );
    this.id = id;
    this.claims = row.claims + 1;
    this.typeName = type.name;
    this.keep = type.keep;
    this.ties = row;
    this.hasSteps = !!row.hasSteps;
    // Until the steps are read, which a run that returns before its first step never does.
    this.ties.hasSecrets = this.hasSteps;
    this.createdAt = row.pushedAt;
    this.uncountStart = row.uncountStart;
  }

  /** The job has got further. Answers whether its row has crashes or interruptions to forget for that. */
  forgive(): boolean {
    const { job } = this;
    const hasAny = (this.uncharged ?? job.crashes) + job.interruptions > 0;
    if (hasAny) this.uncharged = job.interruptions = 0;
    return hasAny;
  }
}
