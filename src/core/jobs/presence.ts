import { Injectable } from '@nestjs/common';
import { NAMED_LOCKS_LOST, NamedLocks } from '../database/connections.js';
import { Clock } from '../runtime/clock.js';
import { CLOSING, Events } from '../runtime/events.js';
import { Repeater } from '../runtime/timers.js';
import type { JobType } from './job-type.js';
import { HeldClaims } from './mysql/held-claims.js';
import { JobConnections } from './mysql/job-connections.js';
import { DEAD_AFTER, WorkerReaper } from './mysql/worker-reaper.js';
import { WorkerStore } from './worker.store.js';

const BEAT_EVERY = 1000;
const BEATS_TO_A_SWEEP = 10;
/** Runs that requests or a cron task start come and go. A type counts as served for this long after one. */
const SERVED_FOR = 60_000;

/** This process's place on the list of workers: a row with a heartbeat, and a named lock that dies with the process. */
@Injectable()
export class WorkerPresence {
  private readonly types = new Set<string>();
  private readonly attendance = new Map<string, { runs: number; endedAt: number }>();
  private id?: Promise<number>;
  private heartbeat?: Repeater;
  private beats = 0;
  /** After an outage every worker looks dead, until it has had the time to say otherwise. */
  private reapsFrom = 0;
  private hadOutage = false;

  constructor(
    private readonly workers: WorkerStore,
    private readonly reaper: WorkerReaper,
    private readonly held: HeldClaims,
    private readonly connections: JobConnections,
    private readonly namedLocks: NamedLocks,
    private readonly clock: Clock,
    events: Events,
  ) {
    events.on(NAMED_LOCKS_LOST, () => (this.hadOutage = true));
    events.on(CLOSING, () => this.leave());
  }

  /** Lists the process as a worker of the types while the run lasts. */
  async attend<T>(types: readonly JobType[], run: () => Promise<T>): Promise<T> {
    const count = (change: number): void => {
      for (const { name } of types) {
        const runs = (this.attendance.get(name)?.runs ?? 0) + change;
        this.attendance.set(name, { runs, endedAt: this.clock.now().getTime() });
      }
    };
    count(1);
    return run().finally(() => count(-1));
  }

  /** Starts the heartbeat on first use. The first beat is awaited, so a short run also gets a dead worker's jobs. */
  async serve(types: readonly JobType[]): Promise<void> {
    const known = this.types.size;
    for (const { name } of types) this.types.add(name);
    if (this.types.size === known) return;
    this.heartbeat ??= new Repeater("The worker's heartbeat", BEAT_EVERY, () => this.beat());
    this.heartbeat.stepNow();
    await this.heartbeat.finishStep();
  }

  /** The id under which this process claims. It changes if the others have taken the process for dead. */
  owner(): Promise<number> {
    this.id ??= this.workers.insert(this.connections.lockName, this.served).catch((error: unknown) => {
      this.id = undefined;
      throw error;
    });
    return this.id;
  }

  /** Has the next run enrol the process anew, for a test that is about to drop the list. */
  async forget(): Promise<void> {
    await this.heartbeat?.stop();
    this.heartbeat = this.id = undefined;
    this.types.clear();
  }

  private get served(): string[] {
    const since = this.clock.now().getTime() - SERVED_FOR;
    return [...this.attendance].filter(([, { runs, endedAt }]) => runs > 0 || endedAt > since).map(([type]) => type);
  }

  private async beat(): Promise<void> {
    const types = [...this.types];
    try {
      // Without named locks the heartbeat alone shows that the worker lives.
      await this.namedLocks.take(this.connections.lockName).catch(() => false);
      const owner = await this.owner();
      if (!(await this.workers.beat(owner, this.served))) return await this.startAnew(types);
      const isSweep = this.beats++ % BEATS_TO_A_SWEEP === 0;
      if (isSweep || !this.held.isEmpty) await this.held.reconcile(owner, types);
      await this.reapOthers(types);
      if (isSweep) await this.reaper.freeOrphans(types);
    } catch (error) {
      this.hadOutage = true;
      throw error;
    }
  }

  private async reapOthers(types: readonly string[]): Promise<void> {
    if (this.hadOutage) this.reapsFrom = performance.now() + DEAD_AFTER / 2;
    this.hadOutage = false;
    if (performance.now() >= this.reapsFrom) await this.reaper.reap(types);
  }

  private async startAnew(types: readonly string[]): Promise<void> {
    this.id = undefined;
    this.held.loseAll();
    await this.reaper.freeOrphans(types);
  }

  private async leave(): Promise<void> {
    try {
      await this.heartbeat?.stop();
      if (this.id) await this.workers.remove(await this.id);
    } finally {
      await this.connections.forClaims.close();
      await this.connections.forCompletions.close();
    }
  }
}
