import { Injectable } from '@nestjs/common';
import type { Sql } from '../../database/sql.js';
import type { JobType } from '../job-type.js';
import { JobTypeStore, type Starts } from '../job-type.store.js';
import { BlockedHeads } from './blocked-heads.js';
import { JobClaimStore, type JobKeys, type ReadyRow } from './job-claim.store.js';

export interface ChosenRow extends ReadyRow {
  /** Takes back the start that was counted against the type's rate limit. */
  readonly uncountStart?: (transaction: Sql) => Promise<void>;
}

/** Counts what runs, and says whether one more job may join it. */
class Occupancy {
  readonly dedupeKeys = new Set<string>();
  private readonly perKey = new Map<string, number>();

  constructor(private readonly limitPerKey: number) {}

  get fullKeys(): string[] {
    return [...this.perKey].filter(([, count]) => count >= this.limitPerKey).map(([key]) => key);
  }

  add({ dedupeKey, concurrencyKey }: JobKeys): void {
    if (dedupeKey) this.dedupeKeys.add(dedupeKey);
    if (concurrencyKey) this.perKey.set(concurrencyKey, (this.perKey.get(concurrencyKey) ?? 0) + 1);
  }

  admits({ dedupeKey, concurrencyKey }: JobKeys): boolean {
    return !this.dedupeKeys.has(dedupeKey ?? '') && (this.perKey.get(concurrencyKey ?? '') ?? 0) < this.limitPerKey;
  }
}

/** Chooses the jobs of a type with dedupe, a concurrency limit or a rate limit. Such claims take turns across workers. */
@Injectable()
export class LimitedClaim {
  private readonly heads: BlockedHeads;

  constructor(
    private readonly claims: JobClaimStore,
    private readonly types: JobTypeStore,
  ) {
    this.heads = new BlockedHeads(claims);
  }

  async choose(type: JobType, wanted: number, throttle: boolean, transaction: Sql): Promise<ChosenRow[]> {
    const { name, concurrency } = type;
    const rateLimit = throttle ? type.rateLimit : undefined;
    const { starts, now } = await this.types.lock(name, transaction);
    const recent = starts.filter(([time]) => time > now - (rateLimit?.per ?? 0));
    const running = await this.claims.findRunningKeys(name, transaction);
    const limit = Math.min(
      wanted,
      concurrency && !concurrency.key ? concurrency.limit - running.length : Infinity,
      rateLimit ? recent.reduce((left, [, count]) => left - count, rateLimit.max) : Infinity,
    );

    if (limit <= 0) return [];
    const chosen = await this.fill(type, limit, running, transaction);
    if (!rateLimit || chosen.length === 0) return chosen;
    const time = roundUp(now, rateLimit.per);
    await this.types.saveStarts(name, withStarts(recent, time, chosen.length), transaction);
    return chosen.map((row) => ({ ...row, uncountStart: (sql) => this.uncountStart(name, time, sql) }));
  }

  private async uncountStart(type: string, countedAt: number, transaction: Sql): Promise<void> {
    const { starts } = await this.types.lock(type, transaction);
    const fewer: Starts = starts.map(([time, count]) => [time, time === countedAt ? count - 1 : count]);
    await this.types.saveStarts(type, fewer, transaction);
  }

  /** Looks further whenever the head of the queue is full of twins, or of one key. */
  private async fill(type: JobType, limit: number, running: readonly JobKeys[], transaction: Sql): Promise<ReadyRow[]> {
    const occupancy = new Occupancy(type.concurrency?.key ? type.concurrency.limit : Infinity);
    for (const job of running) occupancy.add(job);
    const chosen = new Map<number, ReadyRow>();
    for (;;) {
      const filter = { exceptDedupeKeys: [...occupancy.dedupeKeys], exceptConcurrencyKeys: occupancy.fullKeys };
      const rows = await this.heads.lockReady(type.name, limit, filter, transaction);
      const before = chosen.size;
      for (const row of rows) {
        if (chosen.size === limit || chosen.has(row.id) || !occupancy.admits(row)) continue;
        chosen.set(row.id, row);
        occupancy.add(row);
      }
      if (rows.length < limit || chosen.size === limit || chosen.size === before) return [...chosen.values()];
    }
  }
}

/** Rounds the time up to a hundredth of the period, which bounds the list and never lets a start be forgotten early. */
function roundUp(time: number, period: number): number {
  const step = Math.ceil(period / 100) || 1;
  return Math.ceil(time / step) * step;
}

function withStarts(starts: Starts, time: number, count: number): Starts {
  const last = starts.at(-1);
  return last?.[0] === time ? [...starts.slice(0, -1), [time, last[1] + count]] : [...starts, [time, count]];
}
