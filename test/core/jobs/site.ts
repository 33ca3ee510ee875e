import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Handles, JobQueueGroup, JobRunner } from '../../../src/core/index.js';
import type { JobRun } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import type { TestDatabase } from '../../support/database.js';
import { startHostApp } from '../../support/host-app.js';
import type { HostApp, HostOptions } from '../../support/host-app.js';

type Handler = (params: any, run: JobRun<any>) => unknown;

export let host: HostApp;
export let jobs: JobQueueGroup;
export let dataSource: DataSource;
/** The `text` of each job that has started, in order. */
export let started: string[];
let handler: Handler;
let defaults: HostOptions;

/** Sets what every job does. By default it writes its text as a note. */
export const handle = (given: Handler) => void (handler = given);
export const run = (options = {}) => host.get(JobRunner).run(options);
export const write = (text: string) => dataSource.getRepository(Note).insert({ text });
export const notes = async () =>
  (await host.database.query('SELECT text FROM notes ORDER BY id')).map(({ text }) => text);
export const texts = (...values: string[]) => values.map((text) => ({ text }));
export const many = (count: number, prefix = '') =>
  Array.from({ length: count }, (_, n) => ({ text: `${prefix}${n}` }));
export const undo = () => Promise.reject(new Error('undo'));
export const aborted = (signal: AbortSignal) => new Promise((resolve) => signal.addEventListener('abort', resolve));

/** Starts another instance on the same database. */
export function second(options: HostOptions = {}) {
  return startHostApp({
    ...defaults,
    ...options,
    orloj: { jobs: { ...defaults.orloj?.jobs, ...options.orloj?.jobs } },
  });
}

/** Gives each test an app of its own that handles the types, on empty tables. Those are made once, which is slow. */
export function useSite(types: (new () => object)[], options: () => HostOptions | Promise<HostOptions> = () => ({})) {
  const providers = types.map((type) => {
    @Injectable()
    class Handlers {
      @Handles(type) perform(params: any, job: JobRun) {
        started.push(params.text);
        return handler(params, job);
      }
    }
    return Handlers;
  });
  let database: TestDatabase;

  beforeAll(async () => {
    const first = await startHostApp({ entities: [Note] });
    database = first.database;
    await first.close();
  });
  beforeEach(async () => {
    for (const table of ['notes', 'orloj_jobs', 'orloj_job_types', 'orloj_job_roots', 'orloj_notifications'])
      await database.query(`DELETE FROM ${table}`);
    started = [];
    handle(({ text }) => write(text));
    defaults = { database, entities: [Note], providers, ...(await options()) };
    host = await second({ poolSize: 4 });
    [jobs, dataSource] = [host.get(JobQueueGroup), host.get(DataSource)];
  });
}
