import { Injectable, Logger } from '@nestjs/common';
import { NamedLocks } from '../../database/connections.js';
import { SUSPECT_AFTER } from '../job.js';
import { FROZEN_AFTER, type WorkerRow, WorkerStore } from '../worker.store.js';
import { JobClaimStore } from './job-claim.store.js';
import { JobConnections } from './job-connections.js';

/** A worker without its named lock has this long to take it again, as it does after a dropped connection. */
export const DEAD_AFTER = 5000;

/** Strikes dead and frozen workers off the list, and frees their jobs. */
@Injectable()
export class WorkerReaper {
  private readonly logger = new Logger('Jobs');

  constructor(
    private readonly workers: WorkerStore,
    private readonly claims: JobClaimStore,
    private readonly connections: JobConnections,
    private readonly namedLocks: NamedLocks,
  ) {}

  /** A worker may have claimed a type since it last listed its own, so the reaper's types are freed as well. */
  async reap(ownTypes: readonly string[]): Promise<void> {
    for (const worker of await this.workers.list()) {
      if (!(await this.isLost(worker)) || !(await this.workers.remove(worker.id, DEAD_AFTER))) continue;
      this.logger.warn(
        `The worker on ${worker.instance} has been silent for ${worker.silentFor} ms. Its jobs go back.`,
      );
      await this.connections.killThoseOf(worker.lockName);
      await this.freeOrphans([...worker.types, ...ownTypes]);
    }
  }

  async freeOrphans(types: readonly string[]): Promise<void> {
    if (types.length === 0) return;
    await this.connections.forClaims.transaction((sql) =>
      this.claims.freeOrphans(types, this.workers.table, SUSPECT_AFTER, sql),
    );
  }

  private async isLost({ lockName, silentFor }: WorkerRow): Promise<boolean> {
    if (silentFor < DEAD_AFTER || lockName === this.connections.lockName) return false;
    return silentFor >= FROZEN_AFTER || (await this.namedLocks.holderOf(lockName)) === undefined;
  }
}
