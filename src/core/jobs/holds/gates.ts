import { Injectable } from '@nestjs/common';
import { sideBySide } from '../../database/own-transaction.js';
import type { Sql } from '../../database/sql.js';
import { MOST_IDS, ownerAtGate } from '../job-table.js';
import type { JobType } from '../job-type.js';
import { JobTypeStore } from '../job-type.store.js';
import { type JobKeys, JobStore } from '../job.store.js';
import { type Gate, GateStore } from './gate.store.js';
import { countedAt, type Rate, recentOf, roomIn, withStarts } from './starts.js';

/** The jobs that a gate has let go may never start, as when they are cancelled. So it does not wait for them. */
const LOOK_AGAIN = 1000;

/** A claim's moment, on the database's clock, and the rate that holds for each key. */
export interface GateTerms {
  readonly now: number;
  readonly rate: Rate | undefined;
}

/**
 * Keeps each key of a type to its rate limit and its rest. A job that finds its gate shut is held there, out of the
 * way of the other keys' jobs. All but `rest` need the type's turn.
 */
@Injectable()
export class Gates {
  constructor(
    private readonly store: GateStore,
    private readonly jobs: JobStore,
    private readonly types: JobTypeStore,
  ) {}

  /**
   * Counts the starts of the jobs that may pass, and holds the rest. Those of `later` are held too, if their gate has
   * just turned a job back. Answers the ids of all that it holds.
   */
  async pass(
    type: JobType,
    jobs: readonly JobKeys[],
    later: () => Promise<JobKeys[]>,
    terms: GateTerms,
    transaction: Sql,
  ): Promise<Set<number>> {
    const { now, rate } = terms;
    const names = [...new Set(jobs.map((job) => gateNameOf(type, job)))];
    const gates = await this.store[rate ? 'findOrAdd' : 'find'](type.name, names, transaction);
    const byName = new Map(gates.map((gate) => [gate.name, gate]));
    const held = new Map<Gate, number[]>();
    for (const job of jobs) {
      const gate = byName.get(gateNameOf(type, job));
      if (!gate) continue;
      if (roomAt(gate, terms) <= 0) held.set(gate, [...(held.get(gate) ?? []), job.id]);
      else if (rate) gate.starts = withStarts(recentOf(gate.starts, rate, now), countedAt(now, rate), 1);
    }
    for (const job of held.size > 0 ? await later() : []) {
      held.get(byName.get(gateNameOf(type, job)) as Gate)?.push(job.id);
    }
    await sideBySide(held, ([{ id }, ids]) => this.jobs.hold(ids, ownerAtGate(id), transaction));
    for (const gate of gates) {
      if (held.has(gate) || (gate.opensAt && roomAt(gate, terms) <= 0)) gate.opensAt = nextOpening(gate, terms);
    }
    await this.store.save(rate ? gates : [...held.keys()], rate?.per ?? 0, transaction);
    return new Set([...held.values()].flat());
  }

  /** Makes as many held jobs ready as their gates have room for. */
  async open(type: JobType, terms: GateTerms, transaction: Sql): Promise<void> {
    const gates = await this.store.findDue(type.name, transaction);
    await sideBySide(gates, async (gate) => {
      const room = Math.min(roomAt(gate, terms), MOST_IDS);
      if (room <= 0) {
        gate.opensAt = nextOpening(gate, terms);
        return;
      }
      const ids = await this.jobs.findAtGate(type.name, gate.id, room + 1, transaction);
      const released = await this.jobs.release(ids.slice(0, room), transaction);
      gate.opensAt = released.size < ids.length ? terms.now + (room < MOST_IDS ? LOOK_AGAIN : 0) : undefined;
    });
    await this.store.save(gates, 0, transaction);
  }

  /** Takes back the start of a job that never got a slot. */
  async uncountStart(type: JobType, job: JobKeys, time: number, transaction: Sql): Promise<void> {
    const { now } = await this.types.lock(type.name, transaction);
    await this.change(type, job, transaction, (gate) => {
      gate.starts = withStarts(gate.starts, time, -1);
      gate.opensAt &&= now;
    });
  }

  /** Lets no job with this one's key start for a while. */
  async rest(type: JobType, job: JobKeys, milliseconds: number, transaction: Sql): Promise<void> {
    const { now } = await this.types.lock(type.name, transaction);
    await this.change(type, job, transaction, (gate) => {
      gate.restsUntil = Math.max(gate.restsUntil ?? 0, now + milliseconds);
    });
  }

  private async change(type: JobType, job: JobKeys, transaction: Sql, change: (gate: Gate) => void): Promise<void> {
    const gates = await this.store.findOrAdd(type.name, [gateNameOf(type, job)], transaction);
    gates.forEach(change);
    await this.store.save(gates, 0, transaction);
  }
}

/** The jobs that have no key share a gate. */
function gateNameOf({ rateLimit }: JobType, { rateKey, concurrencyKey }: JobKeys): string {
  return (rateLimit?.key ? rateKey : concurrencyKey) ?? 'none';
}

function roomAt({ starts, restsUntil = 0 }: Gate, { now, rate }: GateTerms): number {
  if (restsUntil > now) return 0;
  return rate ? roomIn(starts, rate, now) : Infinity;
}

function nextOpening({ starts, restsUntil = 0 }: Gate, { now, rate }: GateTerms): number {
  const isFull = rate && roomIn(starts, rate, now) <= 0;
  return Math.max(restsUntil, isFull ? (recentOf(starts, rate, now)[0]?.[0] ?? now) + rate.per : now);
}
