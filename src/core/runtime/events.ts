import { Injectable } from '@nestjs/common';
import { Shutdown } from './shutdown.js';

/** Names one kind of event, and the type of what it carries. It is declared beside the code that emits it. */
export class Topic<Event = void> {
  /** Only for the compiler, so that topics of different events cannot stand in for each other. */
  declare readonly carries?: Event;

  /** `listener` is how a log line names one that fails, such as `'A job listener'`. */
  constructor(readonly listener: string) {}
}

/** All work has finished, and the database can still be reached. */
export const CLOSING = new Topic('Closing');

/** How one part of the core hears of what happens in another, in this process. */
@Injectable()
export class Events {
  private readonly listeners = new Map<object, Set<(event: never) => unknown>>();

  constructor(private readonly shutdown: Shutdown) {}

  /** Answers the way to stop listening. */
  on<Event>(topic: Topic<Event>, listener: (event: Event) => unknown): () => void {
    const listeners = this.listeners.get(topic) ?? new Set();
    this.listeners.set(topic, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  has<Event>(topic: Topic<Event>): boolean {
    return !!this.listeners.get(topic)?.size;
  }

  /** It neither waits nor throws. A listener's failure is logged, and shutdown waits for one that is still at work. */
  emit<Event>(topic: Topic<Event>, event: Event): void {
    for (const listener of this.listeners.get(topic) ?? []) {
      try {
        const result = listener(event as never);
        if (result instanceof Promise) this.shutdown.background(topic.listener, result);
      } catch (error) {
        this.shutdown.background(topic.listener, Promise.reject(error as Error));
      }
    }
  }
}
