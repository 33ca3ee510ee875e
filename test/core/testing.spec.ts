import { Controller, Injectable, Post } from '@nestjs/common';
import { Interval, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Type } from 'class-transformer';
import { IsInt } from 'class-validator';
import { DataSource } from 'typeorm';
import {
  CronAction,
  CronController,
  CronError,
  Handles,
  Job,
  JobQueueGroup,
  UnitOfWork,
} from '../../src/core/index.js';
import type { CronRun } from '../../src/core/index.js';
import { OrlojTester, OrlojTestingModule } from '../../src/testing/index.js';
import { startHostApp } from '../support/host-app.js';
import type { HostApp } from '../support/host-app.js';

const seen: string[] = [];

@Job('count.down', { rateLimit: { max: 1, per: '1h' } })
class CountDown {
  @Type(() => Number) @IsInt() from!: number;
}

@Job('jam', { attempts: 2 })
class Jam {}

@Injectable()
class Handlers {
  constructor(private readonly jobs: JobQueueGroup) {}

  @Handles(CountDown)
  async countDown({ from }: CountDown) {
    seen.push(`job ${from}`);
    if (from > 1) await this.jobs.push(CountDown, { from: from - 1 });
  }

  @Handles(Jam)
  jam() {
    throw new Error('The printer is jammed.');
  }

  @Interval('stock', 1)
  stock() {
    seen.push('stock');
  }
}

@CronController('demo')
class DemoCron {
  @CronAction('tick', { schedule: '* * * * * *' })
  tick() {
    seen.push('tick');
  }

  @CronAction('echo', { schedule: 'manual', params: CountDown })
  echo({ params: { from } }: CronRun<CountDown>) {
    if (from === 0) throw new CronError('Too low.', 422);
    if (from < 0) throw new RangeError('A fault.');
    return { from };
  }
}

@Controller()
class LazyController {
  constructor(private readonly jobs: JobQueueGroup) {}

  @Post('lazy')
  lazy() {
    this.jobs.lazyPush(CountDown, { from: 1 });
  }
}

describe('orloj/testing', () => {
  let host: HostApp;
  let orloj: OrlojTester;
  let jobs: JobQueueGroup;

  beforeAll(async () => {
    host = await startHostApp({
      imports: [OrlojTestingModule, ScheduleModule.forRoot()],
      controllers: [DemoCron, LazyController],
      providers: [Handlers],
      orloj: { cron: { schedules: true }, jobs: { worker: true } },
    });
    orloj = host.get(OrlojTester);
    jobs = host.get(JobQueueGroup);
  });

  beforeEach(async () => {
    await jobs.get(CountDown).empty();
    seen.length = 0;
  });

  it('runs a task by name, and throws what the task did not mean to answer', async () => {
    expect(await orloj.runTask('demo/echo', { from: 3 })).toEqual({ status: 'ok', from: 3 });
    expect(await orloj.runTask('demo/echo', { from: 0 })).toEqual({ status: 'error', message: 'Too low.' });
    await expect(orloj.runTask('demo/echo', { from: -1 })).rejects.toThrow(RangeError);
    await expect(orloj.runTask('demo/none')).rejects.toThrow("no task named 'demo/none'");
  });

  it('lists what was committed, a lazy push included, and starts none of it', async () => {
    await jobs.push(CountDown, { from: 7 }, { delay: '1h' });
    const rolledBack = host.get(UnitOfWork).transaction(async () => {
      await jobs.push(CountDown, { from: 8 });
      throw new Error('No.');
    });
    await expect(rolledBack).rejects.toThrow('No.');
    await host.http.post('/lazy').expect(201);

    expect(await orloj.pushed(CountDown)).toEqual([{ from: 7 }, { from: 1 }]);
    expect(seen).toEqual([]);
    expect(host.get(SchedulerRegistry).getIntervals()).toEqual(['stock']);
  });

  it('drains jobs and their children past a rate limit, and a delayed one once the clock has moved', async () => {
    await jobs.push(CountDown, { from: 3 });
    await jobs.push(CountDown, { from: 0 }, { delay: '1h' });

    expect(await orloj.drain()).toMatchObject({ done: 3 });
    orloj.advanceClock('1h');
    await orloj.drain();

    expect(seen).toEqual(['job 3', 'job 2', 'job 1', 'job 0']);
  });

  it("fails a drain with a job's error, unless failures are allowed", async () => {
    await jobs.push(Jam, {});

    await expect(orloj.drain()).rejects.toThrow(/\(jam\) failed: .*The printer is jammed/);
    orloj.advanceClock('2m');
    expect(await orloj.drain({ allowFailures: true })).toMatchObject({ abandoned: 1 });
  });

  it('runs the schedules that have come due', async () => {
    await orloj.runSchedules();
    seen.length = 0;
    orloj.advanceClock('5s');
    await orloj.runSchedules();

    expect(seen).toEqual(['tick']);
  });

  it.each<[string, () => Promise<unknown>]>([
    ['synchronize(true)', () => host.get(DataSource).synchronize(true)],
    ['dropDatabase()', () => host.get(DataSource).dropDatabase()],
    [
      "another data source's dropSchema",
      async () => (await new DataSource({ ...host.database.options, dropSchema: true }).initialize()).destroy(),
    ],
  ])('starts afresh after %s', async (_way, reset) => {
    await jobs.push(CountDown, { from: 9 });

    await reset();

    await jobs.push(CountDown, { from: 2 });
    expect(await orloj.drain()).toMatchObject({ done: 2 });
    expect(await host.database.query('SELECT id FROM orloj_job_workers')).toHaveLength(1);
    expect(await orloj.runTask('demo/echo', { from: 3 })).toEqual({ status: 'ok', from: 3 });
    await orloj.runSchedules();
    orloj.advanceClock('5s');
    await orloj.runSchedules();
    expect(new Set(seen)).toEqual(new Set(['job 2', 'job 1', 'tick']));
    expect(host.logs.filter((line) => line.includes("doesn't exist"))).toEqual([]);
  });
});
