import { join, relative, resolve } from 'node:path';
import { createDatabaseOn, PrivateDatabaseServer } from '../../testing/database/index.js';
import { BackendSettings } from '../../settings/backend.settings.js';
import { readSettings } from '../../settings/read-settings.js';
import { withApp } from '../command-app.js';
import { serve } from '../serve.js';
import { ENV_FILE, useDemoEnvironment } from './demo-environment.js';
import { loadSampleData } from './sample-data.js';
import { makeSampleHistory } from './sample-history.js';

/** Serves sample data from a private database under DATA_DIR, until `stopped` settles. */
export async function demo(stopped: Promise<unknown>): Promise<void> {
  const dataDir = resolve(process.env.DATA_DIR || new BackendSettings().DATA_DIR);
  const database = await PrivateDatabaseServer.start({ directory: join(dataDir, 'database') });
  try {
    await useDemoEnvironment(dataDir, await createDatabaseOn(database.url, 'orloj'));
    const settings = readSettings(BackendSettings);
    await withApp((app) => loadSampleData(app).then(() => makeSampleHistory(app)));
    await serve(settings, stopped, (url) => console.log(welcome(url, settings)));
  } finally {
    await database.stop();
  }
}

function welcome(url: string, { CRON_TOKEN, ADMIN_TOKEN, DATA_DIR }: BackendSettings): string {
  const envFile = relative('.', join(DATA_DIR, ENV_FILE));
  return `
Orloj is running at ${url}

Open the dashboard, signed in:
  ${url}/admin/ui#token=${encodeURIComponent(ADMIN_TOKEN ?? '')}

Run a task, and look at what it did:
  curl -H 'Authorization: Bearer ${CRON_TOKEN}' ${url}/cron/bazaar/rate/update
  curl -H 'Authorization: Bearer ${ADMIN_TOKEN}' ${url}/admin/bazaar/adverts

List every task:
  node --env-file=${envFile} ${relative('.', process.argv[1]!)} cron list

Some of the sample data fails on purpose, so that the log and the dashboard have errors to show.
Ctrl-C stops the demo. Its data stays in ${DATA_DIR}
`;
}
