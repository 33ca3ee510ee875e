import type { Job } from 'bullmq';
import { type ClaimedJob, type JobProgress, type JobState, type StoredJob, SUSPECT_AFTER } from '../job.js';

/** What Orloj keeps as a BullMQ job's data. Times are milliseconds since the epoch. */
export interface JobData {
  readonly id: number;
  readonly payload: string;
  readonly priority: number;
  readonly failures: number;
  readonly crashes: number;
  /** How many of the stalls that BullMQ has counted are already in `crashes`. */
  readonly stalls: number;
  readonly error: string | null;
  readonly checkpoint: string | null;
  readonly rootSignature: string | null;
  readonly rootTime: number | null;
  readonly pushedBy: string | null;
  readonly createdAt: number;
  readonly runAt: number;
}

export type RedisJob = Job<JobData>;

/** BullMQ refuses a bare number as a job's id. */
export function keyOf(id: number): string {
  return `job-${id}`;
}

/** A stall is a worker that died. As in MySQL, it counts against the job until the job is a suspect. */
export function withStallsCounted({ data, stalledCounter }: RedisJob): JobData {
  const crashes = Math.max(data.crashes, Math.min(data.crashes + stalledCounter - data.stalls, SUSPECT_AFTER));
  return { ...data, crashes, stalls: stalledCounter };
}

export function toClaimedJob(data: JobData): ClaimedJob {
  const { id, payload, failures, crashes, checkpoint, pushedBy, rootSignature, rootTime } = data;
  const root = rootSignature && rootTime !== null ? { signature: rootSignature, time: new Date(rootTime) } : undefined;
  return { id, payload, failures, crashes, checkpoint, pushedBy, root };
}

export function toStoredJob({ name, data, progress }: RedisJob, state: JobState): StoredJob {
  const { id, payload, priority, failures, error, pushedBy } = data;
  return {
    id,
    type: name,
    state,
    payload,
    priority,
    failures,
    error,
    pushedBy,
    progress: typeof progress === 'object' ? (progress as JobProgress) : null,
    createdAt: new Date(data.createdAt),
    runAt: new Date(data.runAt),
  };
}
