import { Injectable, Logger } from '@nestjs/common';
import { CronLockManager } from '../locks/cron-lock.manager.js';
import type { HeldLock } from '../locks/held-lock.js';
import { LockUnavailableError } from '../locks/lock.errors.js';
import { LockStore } from '../locks/lock.store.js';
import { Settings } from '../options.js';
import { Clock } from '../runtime/clock.js';
import { Events, Topic } from '../runtime/events.js';
import { messageOf, stackOf } from '../runtime/errors.js';
import { currentOperation } from '../runtime/operation.js';
import { soonInCleanContext } from '../runtime/scope.js';
import { Shutdown } from '../runtime/shutdown.js';
import { answerFor, CronError } from './answer.js';
import { errorReport, RAN_RECENTLY, type RunReport, skipReport } from './run-report.js';
import { type NewRun, RunStore } from './run.store.js';
import { TaskGuards } from './task-guards.js';
import { parseParams } from './task-params.js';
import { TaskStateStore } from './task-state.store.js';
import type { Task, Trigger } from './task.js';
import { type Performance, TaskPerformer } from './task.performer.js';
import { TaskRegistry } from './task.registry.js';

const PRUNE_EVERY = 3_600_000;

export interface EndedRun {
  readonly task: string;
  readonly status: RunReport['status'];
  /** Absent for a trigger that never reached the task's method. */
  readonly milliseconds?: number;
}

/** A run has ended in this process. */
export const RUN_ENDED = new Topic<EndedRun>('A listener to runs');

export interface RunRequest {
  readonly trigger: Trigger;
  readonly actor: string;
  readonly params?: Record<string, unknown>;
  readonly scheduledFor?: Date;
  /** Wraps the part that runs under the lock. */
  readonly underLock?: (run: () => Promise<RunReport>) => Promise<RunReport>;
}

/** What is to be locked and recorded. A route with a lock of its own has no task, and no history. */
interface Subject {
  readonly lockName: string;
  readonly task: Task | undefined;
  readonly request: RunRequest;
}

/** The one way into a task, for every trigger: admit, lock, run as an operation, record. */
@Injectable()
export class TaskRunner {
  private readonly logger = new Logger('Cron');
  private prunedAt = 0;

  constructor(
    private readonly tasks: TaskRegistry,
    private readonly locks: CronLockManager,
    private readonly guards: TaskGuards,
    private readonly states: TaskStateStore,
    private readonly runs: RunStore,
    private readonly events: Events,
    private readonly lockStore: LockStore,
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly performer: TaskPerformer,
    private readonly shutdown: Shutdown,
  ) {}

  /** Throws only for invalid parameters. Every other ending is in the report. */
  async run(task: Task, request: RunRequest): Promise<RunReport> {
    const params = parseParams(task, request.params ?? {});
    const subject = { lockName: task.lockName, task, request };
    const { underLock = (run) => run() } = request;
    const admit = async (): Promise<RunReport> =>
      (await this.isPaused(task, request))
        ? this.refuse(subject, skipReport('paused'))
        : this.locked(subject, (lock) => underLock(() => this.guarded(task, subject, lock, params)));
    return this.shutdown.waitFor(soonInCleanContext(admit));
  }

  /** Runs a route's handler under a lock. If that is a task's lock, the run goes into the task's history. */
  runRoute(lockName: string, actor: string, handler: () => Promise<unknown>): Promise<RunReport> {
    const subject: Subject = { lockName, task: this.tasks.withLock(lockName), request: { trigger: 'admin', actor } };
    const work = { source: 'request', work: handler, answerFor: routeAnswer } as const;
    return this.shutdown.waitFor(this.locked(subject, (lock) => this.perform(subject, lock, work)));
  }

  private async locked(subject: Subject, work: (lock?: HeldLock) => Promise<RunReport>): Promise<RunReport> {
    const { lockName, task, request } = subject;
    if (this.shutdown.started) return errorReport(new CronError('shutting_down', 503));
    let lock: HeldLock | null;
    try {
      lock = await this.locks.take(lockName, { ttl: task?.ttl, actor: `${request.actor} (${request.trigger})` });
    } catch (error) {
      if (!(error instanceof LockUnavailableError)) throw error;
      return task?.failOpen ? work() : this.refuse(subject, errorReport(new CronError('lock_unavailable', 503)));
    }
    if (!lock) {
      const busy = { lock: await this.locks.inspect(lockName) };
      return this.refuse(subject, { ...skipReport('already_running'), busy });
    }
    try {
      return await work(lock);
    } finally {
      await lock.release();
    }
  }

  private async guarded(task: Task, subject: Subject, lock?: HeldLock, params?: object): Promise<RunReport> {
    if (await this.guards.holdsBack(task)) return this.refuse(subject, RAN_RECENTLY);
    const { trigger, actor, scheduledFor } = subject.request;
    const work: Performance['work'] = (takeSignal) =>
      task.invoke({
        params,
        trigger,
        scheduledFor,
        get signal() {
          return takeSignal();
        },
      });
    const report = await this.perform(subject, lock, { source: 'cron', work, answerFor });
    if (report.status === 'ok') {
      await this.guards.set(task, actor);
      await this.states.recordSuccess(task.name).catch((error: unknown) => this.logFault(task, error));
    }
    // Nest logs an exception that goes back to it.
    if (report.status === 'error' && !(report.exception && trigger === 'http')) {
      const stack = stackOf(report.exception?.error);
      currentOperation.run(report.operation, () => this.logger.error(`${task.name} failed: ${report.message}`, stack));
    }
    return report;
  }

  private perform(
    { lockName, task, request }: Subject,
    lock: HeldLock | undefined,
    work: Pick<Performance, 'source' | 'work' | 'answerFor'>,
  ): Promise<RunReport> {
    const { actor } = request;
    const { operationId, perform } = this.performer.prepare({ ...work, actor, lock, timeout: task?.timeout });
    if (!task) return perform();
    const run = { ...runOf(task, request), operationId, lockName, lockOwner: lock?.ticket.owner };
    return this.recordAround(run, perform);
  }

  private async refuse({ task, request }: Subject, report: RunReport): Promise<RunReport> {
    return task ? this.record(runOf(task, request), report) : report;
  }

  /** Records a trigger that never reached the task's method. */
  async record(run: NewRun, report: RunReport): Promise<RunReport> {
    this.events.emit(RUN_ENDED, { task: run.task, status: report.status });
    await this.write(run, () => this.runs.insert(run, report));
    return report;
  }

  private async recordAround(run: NewRun, work: () => Promise<RunReport>): Promise<RunReport> {
    if (run.lockOwner) await this.write(run, () => this.runs.markInterruptedUnder(run.lockName));
    const id = await this.write(run, () => this.runs.insert(run));
    const startedAt = performance.now();
    const report = await work();
    this.events.emit(RUN_ENDED, { task: run.task, status: report.status, milliseconds: performance.now() - startedAt });
    if (id === undefined) await this.write(run, () => this.runs.insert(run, report));
    else await this.write(run, () => this.runs.finish(id, report));
    this.pruneNowAndThen();
    return report;
  }

  // Runs prune, and not a timer, so that a host whose tasks all run from a crontab's commands is pruned too.
  private pruneNowAndThen(): void {
    const now = this.clock.now().getTime();
    if (now - this.prunedAt < PRUNE_EVERY) return;
    this.prunedAt = now;
    const pruning = this.runs.removeOlderThan(this.settings.keepHistory).then(() => this.lockStore.removeLongExpired());
    this.shutdown.background('Pruning the run history', pruning);
  }

  private async write<T>({ task }: NewRun, statement: () => Promise<T>): Promise<T | undefined> {
    try {
      return await statement();
    } catch (error) {
      this.logger.error(`${task}: the run could not be recorded: ${messageOf(error)}`);
      return undefined;
    }
  }

  /** A pause stops every trigger but an operator's own "run now". */
  private async isPaused(task: Task, { trigger }: RunRequest): Promise<boolean> {
    if (trigger === 'admin') return false;
    const state = await this.states.find(task.name).catch((error: unknown) => this.logFault(task, error));
    return !!state?.pausedAt;
  }

  private logFault(task: Task, error: unknown): undefined {
    this.logger.error(`${task.name}: its state cannot be reached, and the run goes on: ${messageOf(error)}`);
  }
}

function runOf(task: Task, { trigger, actor, scheduledFor }: RunRequest): NewRun {
  return { task: task.name, trigger, actor, scheduledFor };
}

/** A route may return a stream or a file, which has no place in the history. */
function routeAnswer(result: unknown): ReturnType<typeof answerFor> {
  const isData = typeof result === 'object' && result !== null && result.constructor?.name === 'Object';
  return answerFor(isData ? result : undefined);
}
