import type { EntityMetadata, EntitySubscriberInterface, ObjectLiteral, QueryRunner } from 'typeorm';
import { Scoped } from '../../runtime/scope.js';
import type { Transactions } from '../transactions/transactions.js';

/** Whoever tracks an entity, and must know when TypeORM has written it. */
export interface Tracker {
  noteSaved(entity: ObjectLiteral, metadata: EntityMetadata): void;
  noteDeleteDate(entity: ObjectLiteral): void;
  noteRemoved(entity: ObjectLiteral): void;
  /** Answers the tracked entities at the link's two ends. */
  noteLink(junction: EntityMetadata, link: ObjectLiteral, exists: boolean): ObjectLiteral[];
  /** Whether the event under way is one of the tracker's own flush. */
  isAnnouncing(entity: ObjectLiteral): boolean;
  forget(entity: ObjectLiteral): void;
}

export const trackers = new WeakMap<ObjectLiteral, Tracker>();

/** For each `save()` or `remove()` around the running code, the entities that it has announced and not yet written. */
const announced = new Scoped<readonly Set<unknown>[]>();

export function watchSave(save: () => unknown): unknown {
  return announced.run([...(announced.get() ?? []), new Set()], save);
}

/** A flush that a subscriber causes must leave these alone, or they would be written twice. */
export function entitiesBeingSaved(): Set<unknown> {
  return new Set(announced.get()?.flatMap((entities) => [...entities]));
}

function noteAnnounced({ entity }: WriteEvent): void {
  announced.get()?.at(-1)?.add(entity);
}

interface WriteEvent {
  readonly entity?: ObjectLiteral;
  readonly entityId?: unknown;
  readonly databaseEntity?: ObjectLiteral;
  readonly metadata: EntityMetadata;
  readonly queryRunner: QueryRunner;
}

/** Tells the unit of work of a `save()`, `remove()` or the like of an entity that it tracks. */
export class SaveObserver implements EntitySubscriberInterface {
  constructor(
    private readonly transactions: Transactions,
    private readonly callersTracker: () => Tracker | undefined,
  ) {}

  // Absent outside a watched save, because TypeORM compares every column a second time once anything has listened.
  get beforeInsert(): typeof noteAnnounced | undefined {
    return announced.get() && noteAnnounced;
  }

  get beforeUpdate(): typeof noteAnnounced | undefined {
    return this.beforeInsert;
  }

  get beforeRemove(): typeof noteAnnounced | undefined {
    return this.beforeInsert;
  }

  afterInsert(event: WriteEvent): Promise<void> | undefined {
    if (event.metadata.isJunction) this.tellOfLink(event, true);
    return this.tell(event, (tracker, entity) => tracker.noteSaved(entity, event.metadata));
  }

  // `update(criteria, entity)` comes with no `databaseEntity`, and may have written any row.
  afterUpdate(event: WriteEvent): Promise<void> | undefined {
    return event.databaseEntity && this.afterInsert(event);
  }

  afterSoftRemove(event: WriteEvent): Promise<void> | undefined {
    return this.tell(event, (tracker, entity) => tracker.noteDeleteDate(entity));
  }

  afterRecover(event: WriteEvent): Promise<void> | undefined {
    return this.afterSoftRemove(event);
  }

  afterRemove(event: WriteEvent): Promise<void> | undefined {
    if (event.metadata.isJunction) this.tellOfLink(event, false);
    return this.tell(event, (tracker, entity) => tracker.noteRemoved(entity));
  }

  /** Tells before the host's subscribers run, since they may flush, and again after, since they may set fields. */
  private tell(
    { entity, queryRunner }: WriteEvent,
    note: (tracker: Tracker, entity: ObjectLiteral) => void,
  ): Promise<void> | undefined {
    announced.get()?.at(-1)?.delete(entity);
    const tracker = entity && trackers.get(entity);
    if (!tracker || tracker.isAnnouncing(entity)) return undefined;
    this.forgetAtRollback(entity, queryRunner);
    note(tracker, entity);
    return Promise.resolve().then(() => note(tracker, entity));
  }

  /** Of a `save()` that changes only a many-to-many list, TypeORM reports nothing but the links. */
  private tellOfLink({ metadata, entityId, queryRunner }: WriteEvent, exists: boolean): void {
    if (!entityId) return;
    const ends = this.callersTracker()?.noteLink(metadata, entityId, exists) ?? [];
    for (const entity of ends) this.forgetAtRollback(entity, queryRunner);
  }

  private forgetAtRollback(entity: ObjectLiteral, runner: QueryRunner): void {
    this.transactions.seam.transactionOf(runner)?.afterRollback(() => trackers.get(entity)?.forget(entity));
  }
}
