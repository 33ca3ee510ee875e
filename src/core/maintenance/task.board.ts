import { Injectable } from '@nestjs/common';
import type { TaskParam, TaskView, Timeline } from '../admin/api.types.js';
import { type RecordedRun, RunStore } from '../cron/run.store.js';
import { type TaskState, TaskStateStore } from '../cron/task-state.store.js';
import type { Task } from '../cron/task.js';
import { TaskRegistry } from '../cron/task.registry.js';
import { publicView } from '../runtime/public-view.js';
import { fieldsOf } from '../runtime/validation.js';
import { overdueAt } from './overdue.js';
import { durationOf, runView, timeOf } from './views.js';

/** How each task stands. The API, the alarms and the metrics all read it here, so they agree. */
@Injectable()
export class TaskBoard {
  constructor(
    private readonly registry: TaskRegistry,
    private readonly states: TaskStateStore,
    private readonly runs: RunStore,
  ) {}

  async list(tasks: readonly Task[] = this.registry.all()): Promise<TaskView[]> {
    if (tasks.length === 0) return [];
    await this.runs.markInterrupted();
    const now = (await this.states.databaseTime()).getTime();
    // Runs are read before states, so a run that ends in between shows as running or as a success, and never as neither.
    const latest = await this.runs.findLatest(tasks.map(({ name }) => name));
    const states = await this.states.list();
    return tasks.map((task) => {
      const state = states.find(({ name }) => name === task.name);
      return taskView(
        task,
        state,
        latest.filter((run) => run.task === task.name),
        now,
      );
    });
  }

  async get(task: Task): Promise<TaskView> {
    return (await this.list([task]))[0] as TaskView;
  }

  async timelines(limit: number): Promise<Timeline[]> {
    await this.runs.markInterrupted();
    const timelines: Timeline[] = [];
    for (const { name: task } of this.registry.all()) {
      const runs = (await this.runs.list({ task, limit })).map(runView);
      timelines.push({
        task,
        runs: runs.map(({ id, status, startedAt, durationMs, message }) => ({
          id,
          status,
          startedAt,
          durationMs,
          message,
        })),
      });
    }
    return timelines;
  }
}

function taskView(task: Task, state: TaskState | undefined, latest: RecordedRun[], now: number): TaskView {
  const { name, schedule, guard } = task;
  const runningSince = latest.find(({ status }) => status === 'running')?.startedAt;
  const lastOk = latest.find(({ status }) => status === 'ok');
  const deadline = state && overdueAt(task, state, { runningSince, usualDuration: lastOk && durationOf(lastOk) });
  const paused = state?.pausedAt ? { at: state.pausedAt.toISOString(), by: state.pausedBy ?? '' } : null;
  return {
    name,
    description: task.description ?? null,
    path: task.path ?? null,
    schedule: schedule ? { expression: schedule.expression, timeZone: schedule.timeZone, words: schedule.words } : null,
    state: paused ? 'paused' : (deadline ?? Infinity) < now ? 'overdue' : stateByRuns(latest),
    nextRunAt: paused ? null : timeOf(schedule?.next(now)),
    lastSuccessAt: timeOf(state?.lastSuccessAt),
    overdueAt: timeOf(deadline),
    lastRun: latest[0] ? runView(latest[0]) : null,
    runningSince: timeOf(runningSince),
    paused,
    lock: task.lockName,
    guard: guard ? { name: guard.name, periodMs: guard.period } : null,
    timeoutMs: task.timeout ?? null,
    params: paramsOf(task),
  };
}

/** A skip after a failure does not mend it. */
function stateByRuns(latest: readonly RecordedRun[]): TaskView['state'] {
  if (latest.length === 0) return 'new';
  if (latest.some(({ status }) => status === 'running')) return 'running';
  const verdict = latest.find(({ status }) => status !== 'skipped' && status !== 'missed');
  return !verdict || verdict.status === 'ok' ? 'ok' : 'failing';
}

/** The default of an `@Exclude` field is not shown. */
function paramsOf({ params: type }: Task): TaskParam[] {
  if (!type) return [];
  const shown = publicView(new type()) as Record<string, unknown>;
  return fieldsOf(type).map((field) => ({ ...field, default: shown[field.name] ?? null }));
}
