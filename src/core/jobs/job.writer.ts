import { Injectable } from '@nestjs/common';
import { setImmediate } from 'node:timers/promises';
import { Database } from '../database/database.js';
import { endsTransaction, type Sql } from '../database/sql.js';
import type { CallerTransaction } from '../database/transactions/surroundings.js';
import { errnoOf } from '../runtime/errors.js';
import { Shutdown } from '../runtime/shutdown.js';
import type { JobType } from './job-type.js';
import type { NewJob } from './job.js';
import { JobStore } from './job.store.js';
import { JobRowStore } from './mysql/job-row.store.js';

const MOST_ROWS = 1000;
/** A character takes up to three bytes, and escaping can double it. This stays well under a 16 MB packet. */
const MOST_CHARACTERS = 1_000_000;
/** A server may close the connection at a packet that is too large, and then nobody can tell whose push it was. */
const MOST_SHARED_CHARACTERS = 50_000;

interface SharedInsert {
  readonly jobs: NewJob[];
  readonly ids: Promise<number[]>;
}

/** Stores new jobs, all of one call or none, and tells this process's workers once they are committed. */
@Injectable()
export class JobWriter {
  private readonly listeners = new Set<(type: JobType) => void>();
  private shared?: SharedInsert;

  constructor(
    private readonly database: Database,
    private readonly rows: JobRowStore,
    private readonly roots: JobStore,
    private readonly shutdown: Shutdown,
  ) {}

  onPush(listener: (type: JobType) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Answers the jobs' ids. */
  async write(jobs: readonly NewJob[], transaction?: CallerTransaction): Promise<number[]> {
    if (jobs.length === 0) return [];
    if (!transaction) return isSmall(jobs) ? this.writeShared(jobs) : this.writeAlone(jobs);
    const ids = await this.insert(chunksOf(jobs), transaction.sql);
    const types = readyTypesOf(jobs);
    transaction.afterCommit(() => this.announce(types));
    return ids;
  }

  /** The small pushes of one turn of the event loop share an INSERT, and so a commit. */
  private async writeShared(jobs: readonly NewJob[]): Promise<number[]> {
    const shared = (this.shared ??= this.openShared());
    const first = shared.jobs.length;
    shared.jobs.push(...jobs);
    try {
      return (await shared.ids).slice(first, first + jobs.length);
    } catch (error) {
      if (shared.jobs.length === jobs.length || !mayBeOneRowsFault(error)) throw error;
      return this.shutdown.waitFor(this.writeAlone(jobs));
    }
  }

  private openShared(): SharedInsert {
    const jobs: NewJob[] = [];
    const ids = setImmediate().then(() => {
      this.shared = undefined;
      return this.writeAlone(jobs);
    });
    return { jobs, ids: this.shutdown.waitFor(ids) };
  }

  private async writeAlone(jobs: readonly NewJob[]): Promise<number[]> {
    const chunks = chunksOf(jobs);
    const isOneStatement = chunks.length === 1 && !jobs.some((job) => job.isRootNew);
    const ids = await (isOneStatement
      ? this.insert(chunks, this.database.sql)
      : this.database.transaction((sql) => this.insert(chunks, sql)));
    this.announce(readyTypesOf(jobs));
    return ids;
  }

  private async insert(chunks: readonly NewJob[][], sql: Sql): Promise<number[]> {
    const ids: number[] = [];
    for (const chunk of chunks) {
      const roots = new Set(chunk.flatMap(({ root, isRootNew }) => (root && isRootNew ? root : [])));
      if (roots.size > 0) await this.roots.insert([...roots], sql);
      ids.push(...(await this.rows.insert(chunk, sql)));
    }
    return ids;
  }

  private announce(types: ReadonlySet<JobType>): void {
    for (const listener of this.listeners) for (const type of types) listener(type);
  }
}

function isSmall(jobs: readonly NewJob[]): boolean {
  return (
    jobs.length < MOST_ROWS / 10 && jobs.reduce((sum, { payload }) => sum + payload.length, 0) < MOST_SHARED_CHARACTERS
  );
}

/** The server refused the statement, so nothing is stored. After a lost connection, a second try could double a job. */
function mayBeOneRowsFault(error: unknown): boolean {
  return (errnoOf(error) ?? 0) > 0 && !endsTransaction(error);
}

function readyTypesOf(jobs: readonly NewJob[]): Set<JobType> {
  return new Set(jobs.filter(({ delay }) => delay === 0).map(({ type }) => type));
}

function chunksOf(jobs: readonly NewJob[]): NewJob[][] {
  const chunks: NewJob[][] = [];
  let chunk: NewJob[] = [];
  let characters = Infinity;
  for (const job of jobs) {
    characters += job.payload.length;
    if (chunk.length === MOST_ROWS || characters > MOST_CHARACTERS) {
      chunks.push((chunk = []));
      characters = job.payload.length;
    }
    chunk.push(job);
  }
  return chunks;
}
