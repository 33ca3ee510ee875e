import type { TaskState } from '../cron/task-state.store.js';
import type { Task } from '../cron/task.js';

const MINUTE = 60_000;
const LEAST_SLACK = 5 * MINUTE;
const MOST_SLACK = 60 * MINUTE;
const LEAST_RUN_TIME = 15 * MINUTE;

export interface Activity {
  readonly runningSince?: Date;
  /** How long the last successful run took. */
  readonly usualDuration?: number | null;
}

/**
 * When a task is overdue without another success: at the first scheduled time that its guard lets through, plus one
 * more period within limits, so that a single hiccup wakes nobody. A run that started by then gets time to finish.
 */
export function overdueAt(task: Task, state: TaskState, { runningSince, usualDuration }: Activity): number | undefined {
  const { schedule, guard, timeout } = task;
  if (!schedule || state.pausedAt) return undefined;
  const guardEnds = state.lastSuccessAt ? state.lastSuccessAt.getTime() + (guard?.period ?? 0) : 0;
  const due = schedule.next(Math.max(guardEnds, state.scheduledSince.getTime(), state.resumedAt?.getTime() ?? 0));
  const deadline = due + Math.min(Math.max(schedule.next(due) - due, LEAST_SLACK), MOST_SLACK);
  if (!runningSince || runningSince.getTime() > deadline) return deadline;
  return Math.max(deadline, runningSince.getTime() + (timeout ?? Math.max(LEAST_RUN_TIME, 2 * (usualDuration ?? 0))));
}
