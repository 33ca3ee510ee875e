import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import {
  createDatabase,
  createTempDir,
  spawnScript,
  startDatabaseServer,
  waitFor,
} from '../../../test/support/index.js';

const socketOf = (url: string) => new URL(url).searchParams.get('socketPath')!;
const connect = async (url: string) => (await createConnection(url)).end();

describe('a private database server', () => {
  it('keeps committed data through a crash and a second start, in a folder too deep for a socket', async () => {
    const directory = join(createTempDir(), 'deep'.repeat(30));
    const first = await startDatabaseServer({ directory });
    const database = await createDatabase(first);
    await database.query("CREATE TABLE notes AS SELECT 'žluťoučký 🐎' AS text");

    await first.kill();
    await expect(connect(first.url)).rejects.toThrow();
    await first.restart();
    expect(await database.query('SELECT text FROM notes')).toEqual([{ text: 'žluťoučký 🐎' }]);

    await first.stop();
    const second = await createDatabase(await startDatabaseServer({ directory }));
    expect(await second.query(`SELECT text FROM ${database.name}.notes`)).toHaveLength(1);
  });

  it('is closed to other users, and to a second server on its data', async () => {
    const directory = createTempDir();
    const server = await startDatabaseServer({ directory, port: 0 });

    expect(statSync(dirname(socketOf(server.url))).mode & 0o777).toBe(0o700);
    await connect(server.tcpUrl);
    await expect(connect(`mysql://root@127.0.0.1:${server.port}`)).rejects.toThrow('Access denied');
    await expect(startDatabaseServer({ directory })).rejects.toThrow('already runs');
  });

  it("reports the server's own reason for not starting", async () => {
    await expect(startDatabaseServer({ args: ['--no-such-option'] })).rejects.toThrow('no-such-option');
  });

  it('goes away with its data when its owner is killed', async () => {
    const owner = spawnScript('test/fixtures/database-owner.ts');
    const [url] = await owner.waitForLine(/^mysql:.*/);
    await connect(url);

    await owner.stop('SIGKILL');

    await waitFor(() => !existsSync(dirname(socketOf(url))));
    await expect(connect(url)).rejects.toThrow();
  });
});
