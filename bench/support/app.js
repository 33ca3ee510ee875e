import 'reflect-metadata';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Allow, IsNumber } from 'class-validator';
import { DataSource } from 'typeorm';
import { CronAction, CronController, Handles, Job, JobRunner, OrlojModule } from '../../dist/src/core/index.js';
import { Effect, mysqlOptions } from './effects.js';

export const TOKENS = { cron: { token: 'cron' }, admin: { token: 'admin' } };
/** The defaults, but for the worker, which `startWorker` starts when the jobs are in place. */
export const WORKER_OFF = { jobs: { worker: false, runRate: 0 } };

/** A job type whose parameters are a number `n` and, if asked for, any `data`. */
export function defineJob(name, options, { hasData = false } = {}) {
  class Params {}
  IsNumber()(Params.prototype, 'n');
  if (hasData) Allow()(Params.prototype, 'data');
  Job(name, options)(Params);
  return Params;
}

/** Plain JavaScript has no decorator syntax, so each `[decorator, method]` is applied by hand. */
function classWith(methods) {
  class Holder {}
  for (const [index, [decorator, method]] of methods.entries()) {
    const name = `method${index}`;
    Holder.prototype[name] = (...args) => method(...args);
    decorator(Holder.prototype, name, Object.getOwnPropertyDescriptor(Holder.prototype, name));
  }
  return Holder;
}

/**
 * A host app's module. Without `orloj` options, Orloj is not installed. `handlers` has `[type, method, options]`,
 * `tasks` has `[name, options, method]`, and `page` answers `GET /`.
 */
export function hostModule({ url, connections, orloj, handlers = [], tasks = [], page }) {
  const Handlers = classWith(handlers.map(([type, method, options]) => [Handles(type, options), method]));
  const Tasks = classWith(tasks.map(([name, options, method]) => [CronAction(name, options), method]));
  const Page = classWith(page ? [[Get(), page]] : []);
  CronController('bench')(Tasks);
  Controller()(Page);
  class AppModule {}
  Module({
    imports: [TypeOrmModule.forRoot(mysqlOptions(url, connections)), ...(orloj ? [OrlojModule.forRoot(orloj)] : [])],
    controllers: orloj && tasks.length > 0 ? [Page, Tasks] : [Page],
    providers: [Handlers],
  })(AppModule);
  return AppModule;
}

/** The app of a `hostModule`, not yet started. Its page reads one row. */
export async function createHost(parts) {
  const page = () => effects.findOneByOrFail({ id: 1 });
  const app = await NestFactory.create(hostModule({ page, ...parts }), { logger: ['error'] });
  const effects = app.get(DataSource).getRepository(Effect);
  return { app, effects };
}

/** Answers the way to stop it. */
export function startWorker(app) {
  const stop = new AbortController();
  const running = app.get(JobRunner).run({ wait: true, signal: stop.signal });
  return () => (stop.abort(), running);
}
