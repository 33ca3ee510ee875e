import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);
const SERVER = 'usr/sbin/mariadbd';

/** Unpacks the distribution's MariaDB server, and the libraries that this machine lacks, once. Needs no root. */
export async function unpackDebianServer(): Promise<{ path: string; libraryPath: string }> {
  const root = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'orloj', `mariadb-${process.arch}`);
  if (!existsSync(join(root, SERVER))) await unpackInto(root);
  return { path: join(root, SERVER), libraryPath: (await libraryFolders(root)).join(delimiter) };
}

async function unpackInto(root: string): Promise<void> {
  process.stderr.write(`No database server is installed. Unpacking MariaDB into ${root}\n`);
  await mkdir(dirname(root), { recursive: true });
  const workDir = await mkdtemp(`${root}-`);
  try {
    const unpacked = join(workDir, 'unpacked');
    for (const archive of await download(workDir)) await run('dpkg-deb', ['--extract', archive, unpacked]);
    await rename(unpacked, root);
  } catch (error) {
    const anotherProcessDidIt = existsSync(join(root, SERVER));
    if (!anotherProcessDidIt) throw error;
  } finally {
    await rm(workDir, { recursive: true, force: true });
  }
}

/** Works from package lists of its own: the machine's may be empty or stale, and only root can update them. */
async function download(workDir: string): Promise<string[]> {
  const lists = join(workDir, 'lists');
  const archives = join(workDir, 'archives');
  for (const folder of [lists, archives]) await mkdir(join(folder, 'partial'), { recursive: true });
  const options = [
    `Dir::State::Lists=${lists}`,
    `Dir::Cache=${workDir}`,
    `Dir::Cache::Archives=${archives}`,
    'Debug::NoLocking=true',
    'Acquire::Languages=none',
  ].flatMap((option) => ['-o', option]);

  const update = await run('apt-get', [...options, '-qq', 'update']);
  // Some releases put the version in the package's name.
  const search = await run('apt-cache', [...options, 'search', '--names-only', '^mariadb-server-core(-[0-9.]+)?$']);
  const [name] = search.stdout.split(' ');
  if (!name) throw new Error(`apt knows no package mariadb-server-core. ${update.stderr}`);

  const onlyDownload = ['--download-only', '--reinstall', '--no-install-recommends'];
  await run('apt-get', [...options, '-qq', 'install', ...onlyDownload, name]);
  return (await readdir(archives)).filter((file) => file.endsWith('.deb')).map((file) => join(archives, file));
}

async function libraryFolders(root: string): Promise<string[]> {
  const paths = await readdir(root, { recursive: true });
  return paths.filter((path) => /^(usr\/)?lib\/[^/]+-linux-[^/]+$/.test(path)).map((path) => join(root, path));
}
