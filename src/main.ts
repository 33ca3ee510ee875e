#!/usr/bin/env node
import './backend/limit-heap-growth.js';
import 'reflect-metadata';
import { migratedApp, withApp } from './backend/command-app.js';
import { demo } from './backend/demo/demo.js';
import { serve } from './backend/serve.js';
import { stopSignal } from './backend/stop-signal.js';
import { createCli, exitWithError, messageOf } from './core/index.js';
import { BackendSettings } from './settings/backend.settings.js';
import { readSettings } from './settings/read-settings.js';

const program = createCli(migratedApp).name('orloj').description("A shop's scheduled and background work.");

program
  .command('serve')
  .description('serve HTTP, and run schedules and jobs')
  .action(() => serve(readSettings(BackendSettings), stopSignal()));

program
  .command('migrate')
  .description("bring the database's tables up to date")
  .action(() => withApp(async () => console.log('The database is up to date.')));

program
  .command('demo')
  .description('serve sample data from a private database under DATA_DIR')
  .action(() => demo(stopSignal()));

try {
  await program.parseAsync();
} catch (error) {
  const message = messageOf(error);
  const json = JSON.stringify({ level: 'fatal', pid: process.pid, timestamp: Date.now(), message });
  exitWithError(process.env.NODE_ENV === 'production' ? json : `error: ${message}`);
}
