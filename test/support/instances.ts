import { DataSource } from 'typeorm';
import type { PrivateDatabaseServer } from '../../src/testing/database/index.js';
import { Note } from '../fixtures/note.entity.js';
import { createDatabase } from './database.js';
import { runScript, spawnScript } from './process.js';

const SCRIPT = 'test/fixtures/instance.ts';

export type Cluster = Awaited<ReturnType<typeof createCluster>>;

/** A database, and the means to run `test/fixtures/instance.ts` on it as real processes. */
export async function createCluster(server?: PrivateDatabaseServer) {
  const database = await createDatabase(server);
  const tables = await new DataSource({ ...database.options, entities: [Note], synchronize: true }).initialize();
  await tables.destroy();
  const spawn = (env = {}, args?: string[]) =>
    spawnScript(SCRIPT, { args, env: { DATABASE_URL: database.url, ...env } });

  return {
    database,
    spawn,
    async start(env = {}) {
      const process = spawn(env);
      const [, url] = await process.waitForLine(/Listening on (\S+)/);
      const post = (path: string) => fetch(`${url}${path}`, { method: 'POST' });
      const cron = async (task: string): Promise<any> => (await post(`/cron/test/${task}?token=token`)).json();
      return { process, post, cron };
    },
    command: (line: string, env = {}) =>
      runScript(SCRIPT, { args: line.split(' '), env: { DATABASE_URL: database.url, ...env } }),
    /** The texts of the notes in a state. */
    async notes(state: string): Promise<string[]> {
      return (await database.query('SELECT text FROM notes WHERE state = ? ORDER BY id', [state])).map(
        ({ text }) => text,
      );
    },
  };
}
