import type { PendingUpdate } from './deferred-updates.js';

/** First in, first out, except that an update which absorbs a later one takes that one's place. */
export class UpdateQueue {
  private readonly entries = new Map<object, PendingUpdate>();
  private readonly enqueueable = new Set<object>();

  get size(): number {
    return this.entries.size;
  }

  add(pending: PendingUpdate): void {
    const { update } = pending;
    const key = update.merge ? update.constructor : pending;
    const earlier = this.entries.get(key);
    earlier?.update.merge?.(update);
    this.entries.delete(key);
    this.entries.set(key, earlier ?? pending);
    if (update.enqueue) this.enqueueable.add(key);
  }

  shift(): PendingUpdate | undefined {
    for (const key of this.entries.keys()) return this.take(key);
    return undefined;
  }

  takeEnqueueable(): PendingUpdate[] {
    return [...this.enqueueable].flatMap((key) => this.take(key) ?? []);
  }

  private take(key: object): PendingUpdate | undefined {
    const pending = this.entries.get(key);
    this.entries.delete(key);
    this.enqueueable.delete(key);
    return pending;
  }
}
