import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { unpackDebianServer } from './debian-packages.js';

export interface ServerProgram {
  path: string;
  flavour: 'mariadb' | 'mysql';
  /** The folder that holds its `bin` or `sbin`, and `share`. */
  baseDir: string;
  env: NodeJS.ProcessEnv;
}

/** Where packages put the server. An ordinary user's PATH leaves these out. */
const SERVER_FOLDERS = ['/usr/sbin', '/usr/local/sbin', '/usr/libexec', '/usr/local/mysql/bin'];

const INSTALL_COMMANDS = {
  'apt-get': 'sudo apt-get install mariadb-server-core',
  dnf: 'sudo dnf install mariadb-server',
  zypper: 'sudo zypper install mariadb',
  pacman: 'sudo pacman -S mariadb',
  apk: 'sudo apk add mariadb',
  brew: 'brew install mariadb',
};

/** The installed MariaDB or MySQL server or, on Debian and Ubuntu without one, a copy unpacked into the user's cache. */
export async function findServerProgram(): Promise<ServerProgram> {
  const installed = findProgram('mariadbd', 'mysqld');
  if (installed) return describe(installed, process.env);
  if (!findProgram('apt-get') || !findProgram('dpkg-deb')) throw notInstalled();

  try {
    const { path, libraryPath } = await unpackDebianServer();
    return await describe(path, { ...process.env, LD_LIBRARY_PATH: libraryPath });
  } catch (cause) {
    throw notInstalled(` Unpacking one failed: ${String(cause).trim()}`);
  }
}

function findProgram(...names: string[]): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...SERVER_FOLDERS];
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find((path) => existsSync(path));
}

async function describe(link: string, env: NodeJS.ProcessEnv): Promise<ServerProgram> {
  const path = realpathSync(link);
  const { stdout } = await promisify(execFile)(path, ['--no-defaults', '--version'], { env });
  return { path, flavour: stdout.includes('MariaDB') ? 'mariadb' : 'mysql', baseDir: dirname(dirname(path)), env };
}

function notInstalled(detail = ''): Error {
  const command = Object.entries(INSTALL_COMMANDS).find(([manager]) => findProgram(manager))?.[1];
  const advice = command ? `Install one with: ${command}` : 'Install one from https://mariadb.org/download/';
  return new Error(`No MariaDB or MySQL server (mariadbd, mysqld) is installed.${detail}\n${advice}`);
}
