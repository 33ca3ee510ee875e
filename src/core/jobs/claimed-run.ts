import type { Fence } from '../database/transactions/surroundings.js';
import type { Transactions } from '../database/transactions/transactions.js';
import type { UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import { MAX_PAYLOAD_BYTES } from './job-type.js';
import type { Claim, JobProgress, JobRun, ParentJob } from './job.js';
import { findJsonLoss } from './json-loss.js';

/** The `JobRun` of a stored job, and the checks that tie its commits to its claim. */
export class ClaimedRun implements JobRun {
  readonly id: number;
  readonly attempt: number;
  readonly state: unknown;

  constructor(
    private readonly claim: Claim,
    private readonly parent: ParentJob,
    private readonly unitOfWork: UnitOfWork,
    private readonly transactions: Transactions,
  ) {
    const { id, failures, checkpoint } = claim.job;
    this.id = id;
    this.attempt = failures + 1;
    this.state = checkpoint === null ? undefined : JSON.parse(checkpoint);
  }

  get signal(): AbortSignal {
    return this.claim.revocation.signal;
  }

  readonly progress = (progress: JobProgress): void => this.claim.reportProgress(progress);

  readonly checkpoint = async (state: unknown): Promise<void> => {
    const loss = findJsonLoss(state ?? null);
    if (loss) throw new TypeError(`A checkpoint's state must be plain JSON, but ${loss}.`);
    const saved = JSON.stringify(state ?? null);
    if (Buffer.byteLength(saved) > MAX_PAYLOAD_BYTES) throw new RangeError("A checkpoint's state is limited to 1 MB.");
    const { transaction } = this.parent;
    if (transaction) {
      await this.unitOfWork.flush();
      await transaction.checkpoint((sql) => this.claim.saveCheckpoint(saved, sql));
    } else {
      await this.unitOfWork.transaction(() => this.claim.saveCheckpoint(saved, this.transactions.forCaller().sql));
    }
    await this.claim.checkpointCommitted?.(saved);
  };

  /** The job's own transaction needs no read of the claim: it ends by writing to it. */
  readonly fence: Fence = async (sql, transaction) => {
    this.claim.revocation.throwIfRevoked();
    if (transaction !== this.parent.transaction) await this.claim.verify(sql);
  };
}
