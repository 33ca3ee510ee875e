import type { JobType } from './job-type.js';
import type { Claim } from './job.js';
import type { Queues } from './queues.js';

const BUSY_POLL = 25;
const IDLE_POLL = 250;
/** The poll keeps its pace for this long after the last job, and then slows down. */
const IN_USE_FOR = 5000;

/** Knows which of a worker's types have ready jobs, from one shared poll and from this process's own pushes. */
export class JobSupply {
  /** In the order of their next turn. */
  readonly ready = new Set<JobType>();
  private polledAt = -Infinity;
  private claimedAt = performance.now();

  constructor(
    private readonly types: readonly JobType[],
    private readonly stores: Queues,
    private readonly throttle: boolean,
  ) {}

  /** Milliseconds until the next poll is due. */
  get nextPollIn(): number {
    const now = performance.now();
    // While every type is known to have ready jobs, a poll has only delayed ones to find.
    const isUrgent = now - this.claimedAt < IN_USE_FOR && this.ready.size < this.types.length;
    return this.polledAt + (isUrgent ? BUSY_POLL : IDLE_POLL) - now;
  }

  notice(type: JobType): void {
    if (this.types.includes(type)) this.ready.add(type);
  }

  async poll(): Promise<void> {
    this.polledAt = performance.now();
    for (const store of this.stores.all) {
      const types = this.types.filter(({ name }) => this.stores.of(name) === store);
      if (types.length > 0) for (const type of await store.findReady(types)) this.ready.add(type);
    }
  }

  async claim(type: JobType, limit: number): Promise<Claim[]> {
    // Taken out first, so that a push which commits during the claim puts it back.
    this.ready.delete(type);
    const claims = await this.stores.of(type.name).claim(type, limit, { throttle: this.throttle });
    if (claims.length === limit) this.ready.add(type);
    if (claims.length > 0) this.claimedAt = performance.now();
    return claims;
  }

  async flush(): Promise<void> {
    for (const store of this.stores.all) await store.flush();
  }
}
