import { Injectable } from '@nestjs/common';
import { IsString } from 'class-validator';
import { DataSource } from 'typeorm';
import { Handles, Job, JobQueueGroup, JobRunner, Operations, UnitOfWork } from '../../../src/core/index.js';
import type { JobRun } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { startHostApp } from '../../support/host-app.js';
import type { HostOptions } from '../../support/host-app.js';

@Job('work', { attempts: 2, backoff: 0 })
export class Work {
  @IsString() name!: string;
}

/** Nothing handles it, so it stays where a test can see it. */
@Job('follow-up')
export class FollowUp {
  @IsString() text!: string;
}

const handlers = new Map<string, (run: JobRun) => unknown>();

/** Answers the name under which `Work` runs the handler. */
function handlerOf(handler: (run: JobRun) => unknown): string {
  const name = String(handlers.size);
  handlers.set(name, handler);
  return name;
}

@Injectable()
class Handler {
  @Handles(Work)
  work({ name }: Work, run: JobRun) {
    return handlers.get(name)!(run);
  }
}

export type Site = Awaited<ReturnType<typeof startSite>>;

export const undo = (): Promise<never> => Promise.reject(new Error('undo'));

/** An app with notes, in which a test runs any code as a job of two attempts. */
export async function startSite({ entities = [], providers = [], ...options }: HostOptions = {}) {
  const host = await startHostApp({ ...options, entities: [Note, ...entities], providers: [Handler, ...providers] });
  const [dataSource, jobs] = [host.get(DataSource), host.get(JobQueueGroup)];
  const values = async (sql: string) => (await host.database.query(sql)).map((row) => Object.values(row)[0]);
  return {
    ...host,
    dataSource,
    jobs,
    handlerOf,
    uow: host.get(UnitOfWork),
    write: (text: string) => dataSource.getRepository(Note).insert({ text }),
    push: (text: string) => jobs.push(FollowUp, { text }),
    notes: () => values('SELECT text FROM notes ORDER BY id'),
    pushed: async () => (await jobs.get(FollowUp).list('ready', 1000)).map(({ payload }) => JSON.parse(payload).text),
    operate: <T>(work: () => T) => host.get(Operations).run({ source: 'request', actor: 'test' }, work),
    /** Runs the handlers side by side, each as a job. Answers the summary, and the error of the first job. */
    async asJobs(...work: ((run: JobRun) => unknown)[]) {
      const [id] = await jobs.push(
        Work,
        work.map((handler) => ({ name: handlerOf(handler) })),
      );
      const summary = await host.get(JobRunner).run();
      return { ...summary, error: (await jobs.find(id!))?.error };
    },
    async reset() {
      for (const table of ['notes', 'orloj_jobs', 'orloj_notifications']) {
        await host.database.query(`DELETE FROM ${table}`);
      }
    },
  };
}
