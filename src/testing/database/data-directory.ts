import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { ServerProgram } from './server-program.js';

const run = promisify(execFile);
const DATA = 'data';
const DRAFT = 'data.new';

/** The arguments of every run of the server. They keep it away from the machine's own configuration and data. */
export function baseArguments(program: ServerProgram, directory: string, data = DATA): string[] {
  return [
    '--no-defaults',
    `--basedir=${program.baseDir}`,
    `--datadir=${join(directory, data)}`,
    // A starting server deletes the temporary tables that it finds, other servers' too.
    `--tmpdir=${join(directory, 'tmp')}`,
    '--character-set-server=utf8mb4',
    // Containers often forbid io_uring, and the kernel's AIO slots run out with a few servers.
    '--innodb-use-native-aio=0',
    ...(process.getuid?.() === 0 ? ['--user=root'] : []),
  ];
}

/** Creates the system tables unless they are there. An interrupted attempt leaves no half-made directory in place. */
export async function prepareDataDirectory(program: ServerProgram, directory: string): Promise<void> {
  if (existsSync(join(directory, DATA))) return;
  const draft = join(directory, DRAFT);
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft);
  const args = baseArguments(program, directory, DRAFT);
  if (program.flavour === 'mariadb') await bootstrapMariaDb(program, args);
  else await run(program.path, [...args, '--initialize-insecure'], { env: program.env });
  await rename(draft, join(directory, DATA));
}

/** mariadb-install-db would do this, but it needs the client's tools, which the server's package does not bring. */
async function bootstrapMariaDb(program: ServerProgram, args: string[]): Promise<void> {
  const systemTables = await readFile(systemTablesScript(program), 'utf8');
  const bootstrap = run(program.path, [...args, '--bootstrap', '--innodb-log-file-size=8M'], { env: program.env });
  // A server that gives up early breaks the pipe. Its exit says why.
  bootstrap.child.stdin?.on('error', () => undefined).end(`CREATE DATABASE mysql;\nUSE mysql;\n${systemTables}`);
  await bootstrap;
}

function systemTablesScript({ baseDir }: ServerProgram): string {
  const script = ['share/mariadb', 'share/mysql', 'share']
    .flatMap((folder) => ['mariadb', 'mysql'].map((name) => join(baseDir, folder, `${name}_system_tables.sql`)))
    .find((path) => existsSync(path));
  if (!script) throw new Error(`MariaDB's system tables script is not under ${baseDir}/share. Reinstall the server.`);
  return script;
}
