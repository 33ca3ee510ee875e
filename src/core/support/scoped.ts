import { AsyncLocalStorage } from 'node:async_hooks';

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

  /** Sets the value for the rest of the caller's work, where there is no callback to wrap. */
  enter(value: T): void {
    const head = storage.getStore();
    storage.enterWith({ key: this, value, parent: head?.key === this ? head.parent : head });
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
