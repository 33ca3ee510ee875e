import { Injectable } from '@nestjs/common';
import { CLOSING, Events } from '../../runtime/events.js';
import { Repeater } from '../../runtime/timers.js';
import type { JobType } from '../job-type.js';
import { JobConnections } from '../mysql/job-connections.js';
import type { BullQueue } from './bull-queue.js';
import { RedisClaim } from './redis-claim.js';
import { RedisLink } from './redis-link.js';

const BEAT_EVERY = 1000;

/** Writes how a job ended, and answers whether it was still held. */
type Ending = () => Promise<boolean>;

/** The Redis jobs that this process holds, kept locked by a heartbeat. */
@Injectable()
export class RedisClaims {
  private readonly served = new Map<JobType, BullQueue>();
  private readonly claims = new Set<RedisClaim>();
  private readonly writing = new Set<Promise<boolean>>();
  private readonly unwritten = new Set<Ending>();
  private heartbeat?: Repeater;

  constructor(
    readonly link: RedisLink,
    readonly connections: JobConnections,
    events: Events,
  ) {
    events.on(CLOSING, () => this.leave());
  }

  /** Starts to look after the type. The first look is awaited, so a short run also gets a dead worker's jobs. */
  async serve(type: JobType, queue: BullQueue): Promise<void> {
    if (this.served.has(type)) return;
    this.served.set(type, queue);
    this.heartbeat ??= new Repeater('The heartbeat in Redis', BEAT_EVERY, () => this.beat());
    await this.lookAfter(type, queue);
  }

  /** BullMQ hands out one job a command, so they are asked for in growing waves. */
  async take(type: JobType, queue: BullQueue, limit: number): Promise<RedisClaim[]> {
    const { link } = this;
    if (type.concurrency) {
      await this.flush();
      if (!(await link.attempt(() => queue.limitConcurrency(type.concurrency?.limit).then(() => true), false)))
        return [];
    }
    const taken: RedisClaim[] = [];
    for (let asked = 0; taken.length === asked && asked < limit;) {
      const length = Math.min(limit - asked, 4 * asked || 4);
      const wave = await Promise.all(Array.from({ length }, () => link.attempt(() => queue.takeNext(), undefined)));
      for (const job of wave) if (job) taken.push(new RedisClaim(type, job, queue, this));
      asked += length;
    }
    for (const claim of taken) this.claims.add(claim);
    await Promise.all(taken.map((claim) => link.attempt(() => claim.noticeCancellation(), undefined)));
    return taken;
  }

  /** An ending that Redis does not take is written later, so that an outage keeps no slot from the other types. */
  end(claim: RedisClaim, ending: Ending): Promise<boolean> {
    this.claims.delete(claim);
    return this.write(ending);
  }

  async flush(): Promise<void> {
    if (this.link.isUp) for (const ending of Array.from(this.unwritten)) void this.write(ending);
    await Promise.all(this.writing);
  }

  private write(ending: Ending): Promise<boolean> {
    this.unwritten.delete(ending);
    const writing = ending()
      .catch((error: unknown) => {
        if (isRefusal(error)) return false;
        this.link.complain(error);
        this.unwritten.add(ending);
        return true;
      })
      .finally(() => this.writing.delete(writing));
    this.writing.add(writing);
    return writing;
  }

  private async beat(): Promise<void> {
    await this.flush();
    await Promise.all([...this.claims].map((claim) => this.link.attempt(() => claim.renew(), false)));
    for (const [type, queue] of this.served) await this.lookAfter(type, queue);
  }

  // The limit is kept in Redis, where it would outlast the release that set it.
  private async lookAfter({ concurrency }: JobType, queue: BullQueue): Promise<void> {
    await this.link.attempt(() => Promise.all([queue.freeStalled(), queue.limitConcurrency(concurrency?.limit)]), null);
  }

  private async leave(): Promise<void> {
    await this.heartbeat?.stop();
    await this.flush();
    this.link.close();
  }
}

/** BullMQ's scripts answer with a numeric code when the job is gone or its lock is another's. */
function isRefusal(error: unknown): boolean {
  return typeof (error as { code?: unknown }).code === 'number';
}
