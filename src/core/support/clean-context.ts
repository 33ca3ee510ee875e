import { AsyncResource } from 'node:async_hooks';

// Made as the package loads, which is before any request, even in an app that its first request starts.
const pristine = new AsyncResource('Orloj');

/** Runs work with nothing in any `AsyncLocalStorage`, be it Orloj's or the host's. */
export function inCleanContext<R>(work: () => R): R {
  // `enterWith` writes to the current resource, so work that shared one would leave its tenant to the next.
  return pristine.runInAsyncScope(() => new AsyncResource('Orloj')).runInAsyncScope(work);
}

const waiting: (() => void)[] = [];
let wake: () => void;

/** Starts what waits from a chain of promises that began as the package loaded, and so has never had a context. */
function awaitWork(): void {
  void new Promise<void>((resolve) => (wake = resolve)).then(() => {
    awaitWork();
    for (const start of waiting.splice(0)) start();
  });
}
awaitWork();

/** Like `inCleanContext`, a moment later. That also sheds a context that only follows the call stack, as cls-hooked's does. */
export function soonInCleanContext<R>(work: () => R | Promise<R>): Promise<R> {
  return new Promise((resolve) => {
    waiting.push(() => resolve(inCleanContext(async () => work())));
    wake();
  });
}
