import { jest } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { newTab, startBrowser } from '../support/browser.js';
import { createDatabase, jobsNotDone, startDatabaseServer, waitFor } from '../support/index.js';
import { interrupt, type ModuleFormat, type Platform, Project } from './host-project.js';
import { Tutorial } from './tutorial.js';

jest.setTimeout(1_200_000);

const NOTES = [
  'repository',
  'query',
  'builder',
  'unit of work',
  'job',
  'savepoint',
  'after savepoint',
  'host',
  'host lazy',
  'runner',
  'batch',
].map((way) => `kept ${way}`);

const SINGLETONS = ['@nestjs/common', '@nestjs/core', 'typeorm', 'class-validator', 'class-transformer', 'mysql2'];

const nest = (version: string, ...names: string[]) => names.map((name) => `@nestjs/${name}@${version}`);

let gitUrl: string;
let tarball: string;
let packedFiles: string[];

// The working tree's files go into a repository of their own, so that uncommitted changes are tested too.
beforeAll(async () => {
  const source = new Project();
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']).toString();
  for (const file of listed.split('\0').filter(existsSync)) cpSync(file, join(source.dir, file));
  await source.run('git', 'init');
  await source.run('git', 'add', '.');
  await source.run('git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-m', 'All');
  gitUrl = `git+file://${source.dir}`;

  symlinkSync(resolve('node_modules'), join(source.dir, 'node_modules'));
  tarball = join(source.dir, (await source.run('npm', 'pack', '--silent')).trim().split('\n').at(-1)!);
  packedFiles = (await source.run('tar', '-tzf', tarball)).trim().split('\n');
});

async function startDemo(project: Project) {
  const demo = project.spawn('npx', ['orloj', 'demo'], { PORT: '0' });
  const [, authorization, url] = await demo.waitForLine(/curl -H 'Authorization: (.+)' (\S+\/admin)\//);
  const headers = { authorization: authorization!, 'content-type': 'application/json' };
  const admin = (path: string, body?: object): Promise<Omit<Response, 'json'> & { json(): Promise<any> }> =>
    fetch(`${url}/${path}`, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
  return { demo, admin };
}

async function expectDemoToRun(project: Project): Promise<void> {
  const { demo } = await startDemo(project);
  const [, authorization, url] = await demo.waitForLine(/curl -H 'Authorization: (.+)' (\S+\/cron\/\S+)/);

  const response = await fetch(url!, { headers: { authorization: authorization! } });

  expect(await response.json()).toMatchObject({ status: 'ok' });
  await interrupt(demo);
}

async function expectBlankAppToRun(project: Project, folder: string): Promise<void> {
  const database = await createDatabase();
  const app = project.spawn('node', [`${folder}/dist/main.js`], { DATABASE: JSON.stringify(database.options) });
  const [, url] = await app.waitForLine(/Listening on (\S+)/);

  for (const task of ['join', 'savepoints', 'host-transactions', 'batch']) {
    const answer = await (await fetch(`${url}/cron/shop/${task}?token=cron`)).json();
    expect([task, answer, app.stderr]).toMatchObject([task, { status: 'ok' }, '']);
  }
  await waitFor(async () => (await jobsNotDone(database)).length === 0);
  await app.waitForLine('Tick by schedule');
  await app.stop('SIGTERM');

  expect((await database.query<{ text: string }>('SELECT text FROM note')).map(({ text }) => text).sort()).toEqual(
    NOTES.toSorted(),
  );
  expect(app.output.replace(/^(Listening on .*|Tick by (schedule|catch-up))\n/gm, '')).toBe('');
}

async function expectOneCopyOfEachPeer(project: Project): Promise<void> {
  const copies = JSON.parse(await project.run('npm', 'query', SINGLETONS.map((name) => `[name="${name}"]`).join()));
  expect(copies.map(({ name }: any) => name).sort()).toEqual(SINGLETONS.toSorted());
}

function runsBlankApps(project: () => Project, apps: [ModuleFormat, Platform][]): void {
  it('leaves the host with one copy of each shared package', () => expectOneCopyOfEachPeer(project()));

  it.each(apps)('runs tasks, jobs and transactions in %s on %s', async (format, platform) => {
    await expectBlankAppToRun(project(), await project().buildBlankApp(format, platform));
  });
}

function runsUnderJest(project: () => Project, format: ModuleFormat = 'CommonJS with node10 resolution'): void {
  it(`runs the host's tests under Jest in ${format}`, async () => {
    const folder = await project().buildBlankApp(format, 'Express', ['shop.test.ts']);
    const jest = [...(format === 'ESM' ? ['--experimental-vm-modules'] : []), 'node_modules/jest/bin/jest.js'];
    const results = await project().run('node', ...jest, '--json', '-c', `${folder}/package.json`, 'dist/shop.test.js');
    expect(JSON.parse(results)).toMatchObject({ numPassedTests: 1, success: true });
  });
}

function tracesWithHostsSdk(project: () => Project): void {
  const sdk = `const { NodeTracerProvider, SimpleSpanProcessor } = require('@opentelemetry/sdk-trace-node');
    const print = (spans, done) => {
      const build = Object.keys(require.cache).some((file) => file.includes('orloj/dist/commonjs')) ? 'CommonJS' : 'ESM';
      for (const span of spans) console.log([build, span.name, span.spanContext().traceId].join());
      done({ code: 0 });
    };
    const provider = new NodeTracerProvider();
    provider.addSpanProcessor(new SimpleSpanProcessor({ export: print }));
    provider.register();`;

  it.each([
    ['ESM', []],
    ['CommonJS', ['--no-experimental-require-module']],
  ])("traces through the host's older OpenTelemetry, from its %s build", async (build, flags) => {
    await project().install('@opentelemetry/api@1.4', '@opentelemetry/sdk-trace-node@1.15');
    project().write('tracing.cjs', sdk);
    const folder = await project().buildBlankApp('CommonJS with node10 resolution', 'Express');
    const env = { DATABASE: JSON.stringify((await createDatabase()).options) };
    const app = project().spawn('node', [...flags, '--require', './tracing.cjs', `${folder}/dist/main.js`], env);
    const [, url] = await app.waitForLine(/Listening on (\S+)/);

    await fetch(`${url}/cron/shop/join?token=cron`);

    const [, traceId] = await app.waitForLine(/task shop\/join,(\w+)/);
    await app.waitForLine(`${build},process write-note,${traceId}`);
    await app.stop('SIGTERM');
  });
}

function givesOneOrloj(project: () => Project): void {
  const required = "const required = ['orloj', 'orloj/testing'].map(createRequire(import.meta.url));";
  const imported = "const imported = [await import('orloj'), await import('orloj/testing')];";

  it.each([
    ['require', required + imported],
    ['import', imported + required],
  ])('gives one Orloj to a host that loads both entries, with %s first', async (_, loading) => {
    const script = `import { createRequire } from 'node:module'; ${loading}
      const isSame = ([name, value], entry) => [name, required[entry][name] === value];
      console.log(JSON.stringify(imported.flatMap((all, entry) => Object.entries(all).map((one) => isSame(one, entry)))));`;

    const same = Object.fromEntries(JSON.parse(await project().run('node', '--input-type=module', '-e', script)));

    expect(same).toMatchObject({ OrlojModule: true, Job: true, OrlojTester: true });
    expect(Object.values(same)).not.toContain(false);
  });
}

/** Installs the host's own packages, and then Orloj, as its owner would. */
function hostWith(packages: string[], orloj: () => string): () => Project {
  let project: Project;
  beforeAll(async () => {
    project = new Project();
    await project.install('@types/node@20', ...packages);
    await project.install(orloj());
  });
  return () => project;
}

it('packs compiled code, the public types, the docs, and nothing else', () => {
  const expected = /^package\/(package\.json|(README|CHANGELOG)\.md|LICENSE|docs\/.+|dist\/(src|commonjs|vendor)\/.+)$/;
  const unwanted = /\.spec\.|(modules|backend|settings)\/.*\.d\.ts$/;
  expect(packedFiles.filter((file) => !expected.test(file) || unwanted.test(file))).toEqual([]);
  expect(packedFiles).toContain('package/docs/guides/installing.md');
});

describe('from the tarball, in an app that has only Nest 12 and TypeORM', () => {
  let project: Project;
  let before: ReturnType<Project['installed']>;
  const read = (file: string) => readFileSync(join(project.dir, 'node_modules/orloj', file), 'utf8');

  beforeAll(async () => {
    project = new Project();
    const peers = ['typeorm@1', 'mysql2@3', 'rxjs@7', 'reflect-metadata@0.2'];
    await project.install(...nest('12', 'common', 'core', 'platform-express', 'typeorm'), ...peers);
    before = project.installed();
    await project.install(tarball);
  });

  it('adds at most 15 packages and 15 MB, none of them native', () => {
    const after = project.installed();
    const added = after.packages.filter((name) => !before.packages.includes(name));
    const megabytes = after.megabytes - before.megabytes;
    process.stderr.write(`Orloj adds ${megabytes.toFixed(1)} MB in ${added.length} packages: ${added.join(', ')}\n`);

    expect(added).toContain('orloj');
    expect(added.length).toBeLessThanOrEqual(15);
    expect(megabytes).toBeLessThanOrEqual(15);
    expect(after.native).toEqual(before.native);
  });

  it('holds the licence of each library in its bundles', () => {
    const bundles = packedFiles
      .filter((file) => /vendor\/.*js$/.test(file))
      .map((file) => read(relative('package', file)));
    // esbuild names the source above each part of a bundle.
    const bundled = new Set(
      bundles.join('\n').match(/(?<=^\/\/ .*node_modules\/)(@[^/]+\/)?[^/]+(?!.*node_modules)(?=\/)/gm),
    );
    const notices = read('dist/vendor/LICENSES.txt').split(/\n+={80}\n+/);

    expect([...bundled]).toEqual(expect.arrayContaining(['luxon', 'nodemailer']));
    const licensed = notices.filter((text) => text.length > 400).map((text) => text.split(' ')[0]);
    expect([...bundled].filter((name) => !licensed.includes(name))).toEqual([]);
  });

  it('keeps what is internal out of the types', () => {
    expect(read('dist/src/core/index.d.ts')).toContain('runCli');
    expect(read('dist/src/core/index.d.ts')).not.toContain('createCli');
  });

  givesOneOrloj(() => project);

  it("runs the demo, and keeps invoices' mail until the optional packages are installed", async () => {
    const without = await startDemo(project);
    await without.demo.waitForLine(/no images.*`npm install sharp@\S+`/);
    const [, packages] = await without.demo.waitForLine(/Invoice PDFs.*`npm install (.+)`/);
    expect((await without.admin('payment/invoices/1/pdf')).status).toBe(503);
    expect((await without.admin('jobs?state=nonsense')).status).toBe(400);
    const imported = await without.admin('tasks/run', { task: 'eshop/product-import/run' });
    expect(await imported.json()).toMatchObject({ status: 'ok' });
    const images = await without.admin('tasks/run', { task: 'eshop/image/generate-variants' });
    expect(await images.text()).toContain('npm install sharp@');
    const blamed = await without.admin('ledger?queue=eshop.image.generate-variants');
    expect(await blamed.json()).toMatchObject({ items: [] });
    const waiting = await waitFor(async () => {
      const { items } = await (await without.admin('jobs?type=payment.mail-invoice&state=delayed')).json();
      return items[0];
    });
    await interrupt(without.demo);

    await project.install(...packages!.split(' '));
    const { demo, admin } = await startDemo(project);
    expect((await admin(`jobs/${waiting.id}/retry`, {})).ok).toBe(true);

    await waitFor(async () => (await (await admin(`payment/invoices/${waiting.params.invoiceId}`)).json()).mailedAt);
    await interrupt(demo);
  });
});

it('does what the tutorial says, from `nest new` to its test', async () => {
  const project = new Project();
  const server = await startDatabaseServer({ port: 0 });
  const { name } = await createDatabase(server);
  const DATABASE_URL = new URL(name, server.tcpUrl).href;
  const tutorial = new Tutorial(project, {
    DATABASE_URL,
    PORT: '0',
    npm_config_audit: 'false',
    // The test script is run silently, which npx would inherit and so fail with no word.
    npm_config_loglevel: 'error',
  });
  const [build, create, task, start, job, failure, retry, test, ...rest] = [...tutorial.sections.keys()];
  expect([build, ...rest]).toEqual(['Build the package', 'Where to go next']);
  cpSync(tarball, join(project.dir, 'orloj', basename(tarball)));

  for (const heading of [create, task, start, job, failure]) await tutorial.follow(heading!);
  await tutorial.app!.waitForLine('The invoice for order 1 goes to buyer@example.com');

  const { page } = await newTab(await startBrowser());
  const [alarm, type, error] = tutorial.quotes(failure!);
  await page.goto(tutorial.link(failure!));
  await page.getByRole('heading', { name: alarm }).waitFor();
  await page.getByRole('table', { name: 'Problems' }).getByRole('link', { name: type }).click();
  await page.getByText(error!).first().waitFor();

  const [overview, action, allClear] = tutorial.quotes(retry!);
  await page.getByRole('navigation', { name: 'Sections' }).getByRole('link', { name: overview }).click();
  await page.getByRole('table', { name: 'Problems' }).getByRole('button', { name: action }).click();
  await page.getByRole('dialog').getByRole('button', { name: action }).click();
  await page.getByRole('heading', { name: allClear }).waitFor();
  await tutorial.follow(retry!);

  expect(await tutorial.follow(test!)).toMatch(/Tests +2 passed/);
});

describe('from the tarball, on the oldest Nest 11, TypeORM 0.3 and other peers', () => {
  const project = hostWith(
    [
      ...nest('11.0.1', 'common', 'core', 'platform-express', 'testing'),
      '@nestjs/typeorm@11.0.0',
      '@nestjs/schedule@5.0.0',
      'typeorm@0.3.20',
      'mysql2@3.12.0',
      'rxjs@7.8.1',
      'class-validator@0.14.1',
      'class-transformer@0.5.1',
      'reflect-metadata@0.2.2',
      'typescript@5.7',
      'jest@29',
      '@types/jest@29',
    ],
    () => tarball,
  );

  runsBlankApps(project, [['CommonJS with node10 resolution', 'Express']]);
  runsUnderJest(project);
  tracesWithHostsSdk(project);
});

describe('from the tarball, on the newest Nest 11 and TypeORM 0.3, with the other peers left to npm', () => {
  const project = hostWith(
    [
      ...nest('11', 'common', 'core', 'platform-fastify', 'typeorm', 'testing'),
      '@nestjs/schedule@6',
      'class-validator@0.15',
      'typeorm@0.3',
      'mysql2@3',
      'typescript@5',
      'jest@30',
      '@types/jest@30',
    ],
    () => tarball,
  );

  it('runs the demo', () => expectDemoToRun(project()));
  runsBlankApps(project, [['ESM', 'Fastify']]);
  givesOneOrloj(project);
  runsUnderJest(project);
});

describe('from the tarball, on the oldest Nest 12 and TypeORM 1', () => {
  const project = hostWith(
    [
      ...nest('12.0.1', 'common', 'core', 'platform-fastify', 'typeorm', 'testing'),
      '@nestjs/schedule@12.0.0',
      'class-validator@0.15',
      'typeorm@1.0.0',
      'typescript@6',
      'jest@30',
      '@types/jest@30',
    ],
    () => tarball,
  );

  it('runs the demo', () => expectDemoToRun(project()));
  runsBlankApps(project, [['CommonJS', 'Fastify']]);
  runsUnderJest(project, 'ESM');
});

describe('from a git URL, in a folder without Nest', () => {
  const project = hostWith(['typescript@6'], () => gitUrl);

  it('runs the demo', () => expectDemoToRun(project()));

  describe('with what the app itself imports', () => {
    beforeAll(() => project().install('@nestjs/schedule@12', 'class-validator@0.15'));
    runsBlankApps(project, [['ESM', 'Express']]);
  });

  it('loads nothing of the backend with the core', async () => {
    const hook = `export const load = (url, context, next) => (fs.writeSync(1, url + '\\n'), next(url));
      import fs from 'node:fs';`;
    project().write('list.mjs', hook);
    const script = "(await import('node:module')).register('./list.mjs', import.meta.url); await import('orloj');";
    const loaded = (await project().run('node', '--input-type=module', '-e', script)).split('\n');

    expect(loaded).toContainEqual(expect.stringContaining('orloj/dist/src/core/orloj.module.js'));
    const unwanted =
      /orloj\/dist\/src\/(?!core\/)|testing\/|sharp|pdfkit|nodemailer|bullmq|nestjs\/(schedule|platform)/;
    expect(loaded.filter((url) => unwanted.test(url))).toEqual([]);
  });
});
