import { SideConnection } from '../../database/connections.js';
import type { Claim, ClaimTerms } from '../claim.js';
import type { JobType } from '../job-type.js';
import { DONE, UNSTARTED } from '../job-ending.js';
import { idsOf } from '../job-table.js';
import type { WholeRow } from '../job.store.js';
import type { RedisNeeds } from '../queues.js';
import { FROZEN_AFTER } from '../worker.store.js';
import type { BullQueue, JobData } from './bull-queue.js';
import { Intake } from './intake.js';
import type { RedisConnection } from './redis-connection.js';

const MOST_JOBS = 500;
const MOST_BYTES = 4_000_000;
/** About what Redis needs for a job beside its payload. */
const BYTES_AROUND_A_JOB = 1000;
/** How many rows are read of a type whose jobs may each have a megabyte, for all that is known. */
const FIRST_READ = 32;

/** Moves ready jobs from MySQL to Redis, shortly before they run. Those that Redis cannot take are claimed in MySQL. */
export class Relay {
  readonly intake: Intake;
  /** Its transactions wait for Redis, which the claims of MySQL types must not do. */
  private readonly connection: SideConnection;
  /** For each type, how many of its jobs fitted into the last relay, or would have. */
  private readonly fitted = new Map<string, number>();

  constructor(
    private readonly redis: RedisConnection,
    private readonly needs: Pick<RedisNeeds, 'database' | 'mysql' | 'store'>,
  ) {
    this.intake = new Intake(redis);
    this.connection = new SideConnection(needs.database, { idleSeconds: FROZEN_AFTER / 1000, answerSeconds: 60 });
  }

  /**
   * Relays a batch, unless Redis has enough jobs that come before the first one in MySQL, whose priority is given.
   * Answers how many of the `wanted` jobs to take from Redis before any is claimed in MySQL.
   */
  async topUp(queue: BullQueue, priority: number, wanted: number): Promise<number> {
    const waiting = await this.redis.attempt(() => queue.countAheadOf(priority), undefined);
    if (!waiting || waiting.ready >= 2 * wanted) return wanted;
    const room = Math.min(await this.intake.measure(), MOST_BYTES);
    if ((room > 0 && (await this.move(queue, room))) || !this.redis.isUp) return wanted;
    return Math.min(wanted, waiting.ready + waiting.due);
  }

  /** A relay that was cut short or not confirmed has left its jobs in both stores. Of each, only one copy runs. */
  async claimInMysql(type: JobType, queue: BullQueue, limit: number, terms: ClaimTerms): Promise<Claim[]> {
    const { mysql } = this.needs;
    for (;;) {
      const claims = await mysql.claim(type, limit, terms);
      if (claims.length === 0) return [];
      const copies = await this.redis.attempt(() => queue.withdraw(claims.map(({ job }) => job.id)), []);
      const whose = (copy: string): Claim[] => claims.filter((_claim, index) => (copies[index] ?? 'running') === copy);
      const [free, running, done] = [whose('none'), whose('running'), whose('done')];
      await mysql.finish([...running, ...done], [...running.map(() => UNSTARTED), ...done.map(() => DONE)]);
      if (done.length === 0) return free;
      const forget = (): Promise<void> => queue.forgetRelayed(done.map(({ job }) => job.id));
      // Rows that cannot be deleted now go later, and leave their marks to expire.
      await mysql.flush().then(
        () => this.redis.attempt(forget, undefined),
        () => {},
      );
      if (free.length > 0) return free;
    }
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  /** The rows go only after Redis and its replicas have the jobs, and the marks against a second relay after the rows. */
  private async move(queue: BullQueue, room: number): Promise<boolean> {
    const { redis, intake } = this;
    const { store } = this.needs;
    const moved = await this.connection.transaction(async (sql) => {
      const rows = await store.lockWhole(queue.type, this.fitted.get(queue.type) ?? FIRST_READ, sql);
      if (rows.length === 0) return [];
      const jobs = this.fit(queue.type, rows, room);
      if (!(await redis.attempt(() => queue.addRelayed(jobs).then(() => intake.confirm()), false))) return undefined;
      await store.delete(idsOf(jobs), sql);
      return idsOf(jobs);
    });
    if (moved?.length) await redis.attempt(() => queue.forgetRelayed(moved), undefined);
    return !!moved;
  }

  /** The first jobs, up to the one that fills the room. */
  private fit(type: string, rows: readonly WholeRow[], room: number): JobData[] {
    const jobs: JobData[] = [];
    let bytes = 0;
    for (const row of rows) {
      jobs.push(toData(row));
      bytes += BYTES_AROUND_A_JOB + Buffer.byteLength(row.payload) + Buffer.byteLength(row.checkpoint ?? '');
      if (bytes >= room) break;
    }
    this.fitted.set(type, Math.min(Math.ceil((jobs.length * room) / bytes), MOST_JOBS));
    return jobs;
  }
}

function toData(row: WholeRow): JobData {
  const { id, payload, priority, failures, crashes, error, checkpoint, pushedBy, context, rootSignature } = row;
  const times = { rootTime: row.rootTime?.getTime() ?? null, createdAt: +row.createdAt, runAt: +row.dueAt };
  return {
    id,
    payload,
    priority,
    failures,
    crashes,
    stalls: 0,
    error,
    checkpoint,
    pushedBy,
    context,
    rootSignature,
    ...times,
  };
}
