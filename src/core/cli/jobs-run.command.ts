import type { INestApplicationContext } from '@nestjs/common';
import type { Command } from 'commander';
import type { FinishedJob } from '../jobs/job.js';
import { JobRunner } from '../jobs/job.runner.js';
import type { WithApp } from './cli-app.js';
import { report, type ReportOptions, wholeNumber } from './output.js';

interface RunOptions extends ReportOptions {
  readonly type?: string[];
  readonly maxJobs?: number;
  readonly maxTime?: string;
  readonly maxMemory?: number;
  readonly concurrency?: number;
  readonly throttle: boolean;
  readonly wait?: boolean;
}

const REDRAW_EVERY = 100;

export function addJobsRunCommand(jobs: Command, withApp: WithApp): void {
  jobs
    .command('run')
    .description('run ready jobs, and say why it stopped')
    .option('--type <types...>', 'only these types')
    .option('--max-jobs <count>', 'stop after this many', wholeNumber)
    .option('--max-time <duration>', 'start no job after this long, such as 50s; a bare number is seconds')
    .option('--max-memory <megabytes>', 'stop when the process is this large', wholeNumber)
    .option('--concurrency <count>', 'jobs at once (default: half of the pool)', wholeNumber)
    .option('--no-throttle', 'ignore rate limits')
    .option('--wait', 'wait for new jobs until SIGTERM')
    .option('--json', 'answer in JSON')
    .action((options: RunOptions) => withApp((app) => run(app, options)));
}

async function run(app: INestApplicationContext, options: RunOptions): Promise<void> {
  const { type: types, maxJobs, maxTime, maxMemory, concurrency, throttle, wait } = options;
  const progress = process.stderr.isTTY ? new ProgressLine() : undefined;
  try {
    const summary = await app.get(JobRunner).run({
      types,
      maxJobs,
      concurrency,
      throttle,
      wait,
      maxTime: maxTime?.replace(/^[\d.]+$/, '$&s'),
      maxMemory: maxMemory && maxMemory * 1024 * 1024,
      onJob: (job) => progress?.count(job),
    });
    progress?.end();
    const { reason, ...counts } = summary;
    report(options, summary, () => `${describeCounts(counts)}; stopped: ${reason}`);
  } finally {
    progress?.end();
  }
}

function describeCounts(counts: Record<string, number>): string {
  const shown = Object.entries(counts).filter(([outcome, count]) => count > 0 || outcome === 'done');
  return shown.map(([outcome, count]) => `${count} ${outcome}`).join(', ');
}

/** One line on the terminal, redrawn in place. */
class ProgressLine {
  private readonly counts: Record<string, number> = { done: 0 };
  private readonly startedAt = performance.now();
  private readonly timer = setInterval(() => this.draw(), REDRAW_EVERY);
  private last = '';

  count({ type, outcome }: FinishedJob): void {
    this.counts[outcome] = (this.counts[outcome] ?? 0) + 1;
    this.last = `, last: ${type}`;
  }

  end(): void {
    clearInterval(this.timer);
    process.stderr.cursorTo(0);
    process.stderr.clearLine(1);
  }

  private draw(): void {
    const seconds = (performance.now() - this.startedAt) / 1000;
    const rate = Math.round((this.counts['done'] ?? 0) / seconds);
    const line = `${describeCounts(this.counts)} in ${Math.floor(seconds)} s, ${rate}/s${this.last}`;
    process.stderr.cursorTo(0);
    process.stderr.write(line.slice(0, (process.stderr.columns || 80) - 1));
    process.stderr.clearLine(1);
  }
}
