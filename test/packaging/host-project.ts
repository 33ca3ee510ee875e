import { spawn } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDir, onCleanup, TestProcess } from '../support/index.js';

export type ModuleFormat = 'ESM' | 'CommonJS' | 'CommonJS with node10 resolution';
export type Platform = 'Express' | 'Fastify';

/** A folder outside the checkout, in which commands run as they would in a user's shell. */
export class Project {
  readonly dir = createTempDir();

  spawn(command: string, args: string[], env: NodeJS.ProcessEnv = {}): TestProcess {
    // `npm run` tells its children where the checkout is, and puts its programs on the PATH.
    const fromCheckout = /^(npm_(config_local_prefix|package_|lifecycle_)|INIT_CWD|NODE_ENV|JEST_)/;
    const inherited = Object.entries(process.env).filter(([name]) => !fromCheckout.test(name));
    const PATH = process.env.PATH!.replace(/[^:]*node_modules\/\.bin:/g, '');
    const child = spawn(command, args, {
      cwd: this.dir,
      env: { ...Object.fromEntries(inherited), PATH, NO_COLOR: '1', ...env },
      detached: true,
    });
    const spawned = new TestProcess(child);
    onCleanup(() => spawned.running && interrupt(spawned, 'SIGKILL'));
    return spawned;
  }

  /** Answers the standard output, and throws with all the output on a failure. */
  async run(command: string, ...args: string[]): Promise<string> {
    const spawned = this.spawn(command, args);
    if ((await spawned.exited).code === 0) return spawned.stdout;
    throw new Error(`${command} ${args.join(' ')} failed:\n${spawned.output}`);
  }

  write(file: string, content: string | object): void {
    writeFileSync(join(this.dir, file), typeof content === 'string' ? content : JSON.stringify(content));
  }

  async install(...packages: string[]): Promise<void> {
    if (readdirSync(this.dir).length === 0) this.write('package.json', { private: true });
    await this.run('npm', 'install', '--save-exact', '--prefer-offline', '--no-audit', '--no-fund', ...packages);
  }

  /** What is installed. The size is the sum of the files' lengths, which is the same on every file system. */
  installed(): { packages: string[]; megabytes: number; native: string[] } {
    const { packages } = JSON.parse(readFileSync(join(this.dir, 'node_modules/.package-lock.json'), 'utf8'));
    const entries = readdirSync(join(this.dir, 'node_modules'), { recursive: true, withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
    return {
      packages: Object.keys(packages).map((path) => path.replace('node_modules/', '')),
      megabytes: files.reduce((sum, file) => sum + statSync(file).size, 0) / 1e6,
      native: files.filter((file) => /\.(node|so[.\d]*|dylib|dll|gyp)$/.test(file)),
    };
  }

  /** Compiles the blank app with the project's own TypeScript, and answers the folder that holds the result. */
  async buildBlankApp(format: ModuleFormat, platform: Platform, entries = ['main.ts']): Promise<string> {
    const folder = `${format}-${platform}`.replaceAll(' ', '-');
    cpSync('test/packaging/blank-app', join(this.dir, folder), { recursive: true });
    this.write(`${folder}/package.json`, { type: format === 'ESM' ? 'module' : 'commonjs', jest: { transform: {} } });
    this.write(
      `${folder}/adapter.ts`,
      `import { ${platform}Adapter } from '@nestjs/platform-${platform.toLowerCase()}';
      export const adapter = new ${platform}Adapter();`,
    );
    const module = format.includes('node10') ? 'commonjs' : 'nodenext';
    const decorators = { experimentalDecorators: true, emitDecoratorMetadata: true };
    const types = entries.includes('shop.test.ts') ? ['node', 'jest'] : ['node'];
    // Checking the libraries' types is slow. The apps on Express do it, once for each of Orloj's two builds.
    const skipLibCheck = platform !== 'Express' || entries.includes('shop.test.ts');
    this.write(`${folder}/tsconfig.json`, {
      compilerOptions: { module, target: 'es2021', strict: true, skipLibCheck, outDir: 'dist', types, ...decorators },
      files: entries,
    });

    // Faults in other libraries' types are not Orloj's concern.
    const compiler = this.spawn('npx', ['tsc', '-p', folder]);
    await compiler.exited;
    const faults = compiler.output.split('\n').filter((line) => /^(?!\s|$|node_modules\/(?!orloj\/))/.test(line));
    if (faults.length > 0) throw new Error(`The blank app does not compile:\n${faults.join('\n')}`);
    return folder;
  }
}

/** Signals a command and all that it has started, as Ctrl-C in a terminal does. */
export function interrupt(command: TestProcess, signal: NodeJS.Signals = 'SIGINT'): Promise<unknown> {
  process.kill(-command.child.pid!, signal);
  return command.exited;
}
