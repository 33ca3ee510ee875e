import { readFileSync } from 'node:fs';
import { type TestProcess, waitFor } from '../support/index.js';
import { interrupt, type Project } from './host-project.js';

const PAGE_URL = 'http://127.0.0.1:3000';

/** Does what docs/getting-started.md tells its reader to do, with the page's own files and commands. */
export class Tutorial {
  /** What each section says, by its heading. */
  readonly sections = new Map(
    readFileSync('docs/getting-started.md', 'utf8')
      .split(/^## /m)
      .slice(1)
      .map((text) => [text.slice(0, text.indexOf('\n')), text]),
  );
  app?: TestProcess;
  private url = PAGE_URL;
  private folder = '.';
  private readonly env: NodeJS.ProcessEnv = {};

  /** `ownEnv` takes the place of what the page exports, as a reader puts in their own database. */
  constructor(
    private readonly project: Project,
    private readonly ownEnv: NodeJS.ProcessEnv,
  ) {}

  /** Saves the section's files, runs its commands, and compares each JSON block with the output before it. */
  async follow(heading: string): Promise<string> {
    let output = '';
    for (const [, language, text] of this.sections.get(heading)!.matchAll(/^```(\w+)\n([^]*?)^```/gm)) {
      if (language === 'ts') this.project.write(`${this.folder}/${text!.match(/^\/\/ (\S+)\n/)![1]}`, text!);
      else if (language === 'json') expect(JSON.parse(output)).toEqual(JSON.parse(text!));
      else for (const command of text!.trim().split('\n')) output = await this.type(command);
    }
    return output;
  }

  /** The address that the section tells its reader to open. */
  link(heading: string): string {
    const [, address] = this.sections.get(heading)!.match(/<(http\S+)>/)!;
    return address!.replace(PAGE_URL, this.url);
  }

  /** The words that the section quotes from the dashboard, in order. */
  quotes(heading: string): string[] {
    const prose = this.sections.get(heading)!.replace(/```[^]*?```/g, '');
    return [...prose.matchAll(/"(.+?)"/g)].map(([, words]) => words!);
  }

  private async type(command: string): Promise<string> {
    const [program, ...words] = command.split(' ');
    if (program === 'cd') this.folder = words[0]!;
    else if (program === 'export') Object.assign(this.env, Object.fromEntries(words.map((word) => word.split('='))));
    else if (command === 'npm start') await this.restart(command);
    else return this.run(command);
    return '';
  }

  private async run(command: string): Promise<string> {
    if (this.app) await this.jobsHaveRun();
    // The scaffold's packages are installed by the page's next command, together with its own.
    const shell = this.spawn(command.includes('@nestjs/cli') ? `${command} --skip-install` : command);
    if ((await shell.exited).code === 0) return shell.stdout;
    throw new Error(`${command} failed:\n${shell.output}`);
  }

  private async restart(command: string): Promise<void> {
    if (this.app) await interrupt(this.app);
    this.app = this.spawn(command);
    this.url = (await this.app.waitForLine(/The shop is at (\S+)/))[1]!;
  }

  private spawn(command: string): TestProcess {
    const line = `cd ${this.folder} && ${command.replaceAll(PAGE_URL, this.url)}`;
    return this.project.spawn('sh', ['-c', line], { ...this.env, ...this.ownEnv });
  }

  /** A reader types slowly enough for the worker to finish between two commands. */
  private async jobsHaveRun(): Promise<void> {
    const headers = { authorization: `Bearer ${this.env.ADMIN_TOKEN}` };
    for (const state of ['ready', 'running']) {
      await waitFor(async () => {
        const queues = (await (await fetch(`${this.url}/admin/queues`, { headers })).json()) as any[];
        return queues.every(({ counts }) => counts[state].value === 0);
      });
    }
  }
}
