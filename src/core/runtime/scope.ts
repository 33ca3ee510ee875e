import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';

interface Link {
  readonly key: object;
  readonly value: unknown;
  readonly parent: Link | undefined;
}

// Every AsyncLocalStorage adds a cost to every promise in the process, so all scoped values share one.
const storage = new AsyncLocalStorage<Link | undefined>();

/** A value that follows a piece of work through its awaits. */
export class Scoped<T> {
  get(): T | undefined {
    let link = storage.getStore();
    while (link && link.key !== this) link = link.parent;
    return link?.value as T | undefined;
  }

  run<R>(value: T | undefined, work: () => R): R {
    return storage.run({ key: this, value, parent: storage.getStore() }, work);
  }

  /** Runs work with this value and no other scoped one. */
  runAlone<R>(value: T, work: () => R): R {
    return storage.run({ key: this, value, parent: undefined }, work);
  }

  /**
   * Sets the value for the code that awaits the answer, where there is no callback to wrap. It is entered only as that
   * code resumes. Entered any sooner, it would leak to whatever the caller's own caller runs next.
   */
  setAfter<R>(work: Promise<R>, value: T): Promise<R> {
    const answer = work.finally(() => setImmediate(stop));
    const followers = new WeakSet<object>([answer]);
    const stop = promiseHooks.createHook({
      init: (promise, parent) => followers.has(parent) && followers.add(promise),
      before: (promise) => {
        if (promise === answer || !followers.has(promise)) return;
        const head = storage.getStore();
        storage.enterWith({ key: this, value, parent: head?.key === this ? head.parent : head });
      },
    }) as () => void;
    return answer;
  }
}

/** Runs work with no scoped value at all. Timers and loops that outlive their caller start this way. */
export function detached<R>(work: () => R): R {
  return storage.run(undefined, work);
}

/** Ties work to the present scoped values, and to nothing else of the async context. */
export function keepingScope<R>(work: () => R): () => R {
  const head = storage.getStore();
  return () => storage.run(head, work);
}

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
