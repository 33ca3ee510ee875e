import { Logger } from '@nestjs/common';
import { setTimeout as delay } from 'node:timers/promises';
import type { DatabaseLoad } from '../database/replicas.js';
import { READ_ONLY } from '../database/sql.js';
import { errnoOf, messageOf } from '../runtime/errors.js';
import { inCleanContext } from '../runtime/scope.js';
import { ShutdownError } from '../runtime/shutdown.js';
import { Sleeper } from '../runtime/timers.js';
import type { JobSupply } from './job-supply.js';
import type { JobType } from './job-type.js';
import type { Claim, FinishedJob, StopReason } from './job.js';
import type { JobPerformer } from './job.performer.js';
import { Lineup } from './lineup.js';

const BACK_OFF = 500;
const LONGEST_STRETCH = 0.5;

export interface WorkerPlan {
  readonly concurrency: number;
  readonly maxJobs: number;
  readonly wait: boolean;
  /** Says why no more jobs may start, if that is so. */
  readonly limitReached: () => StopReason | undefined;
  readonly onJob: (job: FinishedJob) => void;
}

/** The loop that claims jobs and keeps its slots full. */
export class Worker {
  private readonly logger = new Logger('Jobs');
  private readonly sleeper = new Sleeper();
  private readonly lineup: Lineup;
  private started = 0;
  private busySince?: number;
  private trouble?: string;

  constructor(
    private readonly plan: WorkerPlan,
    private readonly supply: JobSupply,
    private readonly performer: JobPerformer,
    private readonly load: DatabaseLoad,
  ) {
    this.lineup = new Lineup(plan.concurrency);
  }

  /** Resolves when it has stopped and its last job has ended. */
  async run(): Promise<StopReason> {
    try {
      for (;;) {
        const reason =
          this.limitReached() ?? (await (this.plan.wait ? this.stepOrBackOff() : this.step().catch(asReason)));
        if (reason) return reason;
      }
    } finally {
      await giveBack(this.lineup.takeWaiting('all'));
      while (this.lineup.running.size > 0) await this.sleeper.sleep(BACK_OFF);
      await this.supply.flush();
    }
  }

  wake(type?: JobType): void {
    if (type) this.supply.notice(type);
    this.sleeper.wake();
  }

  /** Sends the running jobs back, without the loss of an attempt. */
  recall(): void {
    for (const claim of this.lineup.running) claim.revocation.revoke(new ShutdownError());
  }

  private limitReached(): StopReason | undefined {
    return this.started >= this.plan.maxJobs ? 'job-limit' : this.plan.limitReached();
  }

  private async step(): Promise<StopReason | undefined> {
    const { lineup, supply } = this;
    // Only a poll made while nothing runs can show that nothing is left, because a job may push others.
    const mayEnd = !this.plan.wait && lineup.isEmpty;
    await giveBack(lineup.takeWaiting('stale'));
    if (mayEnd) supply.ready.clear();
    if (mayEnd || supply.nextPollIn <= 0) await supply.poll();

    const hadReady = supply.ready.size > 0;
    const obstacle = hadReady ? await this.load.obstacle() : undefined;
    if (obstacle) return obstacle;
    if ((await this.claim()) > 0) return undefined;
    if (mayEnd) return hadReady ? 'none-possible' : 'none-ready';
    await this.sleeper.sleep(supply.nextPollIn);
    return undefined;
  }

  private async stepOrBackOff(): Promise<undefined> {
    const trouble = await this.step().catch(asReason).catch(messageOf);
    if (trouble && trouble !== this.trouble) this.logger.warn(`The worker takes no jobs for now: ${trouble}`);
    if (!trouble && this.trouble) this.logger.log('The worker takes jobs again.');
    this.trouble = trouble;
    if (trouble) await delay(BACK_OFF);
    return undefined;
  }

  private async claim(): Promise<number> {
    const { lineup, supply } = this;
    let claimed = 0;
    for (const type of Array.from(supply.ready)) {
      const room = Math.min(lineup.roomFor(type), this.plan.maxJobs - this.started - lineup.waiting);
      if (room <= 0) continue;
      const claims = await supply.claim(type, room);
      lineup.add(type, claims);
      claimed += claims.length;
      this.fillSlots();
    }
    return claimed;
  }

  private fillSlots(): void {
    while (this.lineup.waiting > 0 && !this.mustYield() && !this.plan.limitReached()) {
      const claim = this.lineup.startNext();
      if (!claim) return;
      this.started++;
      void this.perform(claim);
    }
  }

  /** Jobs without I/O would run back to back, and hold up both the host's requests and the next claim. */
  private mustYield(): boolean {
    const now = performance.now();
    if (this.busySince !== undefined) return now - this.busySince > LONGEST_STRETCH;
    this.busySince = now;
    setImmediate(() => {
      this.busySince = undefined;
      if (this.lineup.running.size < this.plan.concurrency) this.fillSlots();
    });
    return false;
  }

  private async perform(claim: Claim): Promise<void> {
    const { type, job } = claim;
    const startedAt = performance.now();
    const outcome = await inCleanContext(() => this.performer.perform(claim));
    this.lineup.finish(claim);
    this.plan.onJob({ id: job.id, type: type.name, outcome, milliseconds: performance.now() - startedAt });
    this.fillSlots();
    if (type.isLimited) this.wake(type);
    else if (this.lineup.waiting === 0 || this.lineup.roomFor(type) > 0) this.wake();
  }
}

/** A write can meet a read-only primary before the next check does. */
function asReason(error: unknown): StopReason {
  if (errnoOf(error) === READ_ONLY) return 'read-only';
  throw error;
}

async function giveBack(claims: readonly Claim[]): Promise<void> {
  await Promise.all(claims.map((claim) => claim.giveBack({ state: 'ready', isUnstarted: true })));
}
