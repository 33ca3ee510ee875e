import { AsyncResource } from 'node:async_hooks';

// Made as the package loads, which is before any request, even in an app that its first request starts.
const pristine = new AsyncResource('Orloj');

/** Runs work with nothing in any `AsyncLocalStorage`, be it Orloj's or the host's. */
export function inCleanContext<R>(work: () => R): R {
  // `enterWith` writes to the current resource, so work that shared one would leave its tenant to the next.
  return pristine.runInAsyncScope(() => new AsyncResource('Orloj')).runInAsyncScope(work);
}
