import type { EntityMetadata, EntitySubscriberInterface, ObjectLiteral, QueryRunner } from 'typeorm';
import type { Transactions } from './transactions.js';

/** Whoever tracks an entity, and must know when TypeORM has written it. */
export interface Tracker {
  noteSaved(entity: ObjectLiteral, metadata: EntityMetadata): void;
  noteDeleteDate(entity: ObjectLiteral): void;
  noteRemoved(entity: ObjectLiteral): void;
  /** Whether the event under way is one of the tracker's own flush. */
  isAnnouncing(entity: ObjectLiteral): boolean;
  forget(entity: ObjectLiteral): void;
}

export const trackers = new WeakMap<ObjectLiteral, Tracker>();

interface WriteEvent {
  readonly entity?: ObjectLiteral;
  readonly databaseEntity?: ObjectLiteral;
  readonly metadata: EntityMetadata;
  readonly queryRunner: QueryRunner;
}

/** Tells the unit of work of a `save()`, `remove()` or the like of an entity that it tracks. Others cost one lookup. */
export class SaveObserver implements EntitySubscriberInterface {
  private readonly uncommitted = new WeakMap<QueryRunner, Set<ObjectLiteral>>();

  constructor(private readonly transactions: Transactions) {}

  afterInsert(event: WriteEvent): Promise<void> | undefined {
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
    return this.tell(event, (tracker, entity) => tracker.noteRemoved(entity));
  }

  /** Tells before the host's subscribers run, since they may flush, and again after, since they may set fields. */
  private tell(
    { entity, queryRunner }: WriteEvent,
    note: (tracker: Tracker, entity: ObjectLiteral) => void,
  ): Promise<void> | undefined {
    const tracker = entity && trackers.get(entity);
    if (!tracker || tracker.isAnnouncing(entity)) return undefined;
    if (queryRunner.isTransactionActive && !this.transactions.current?.isOpen) this.writtenBy(queryRunner).add(entity);
    note(tracker, entity);
    return Promise.resolve().then(() => note(tracker, entity));
  }

  /** What a transaction of the host's has written, which its rollback puts out of step with the database. */
  private writtenBy(runner: QueryRunner): Set<ObjectLiteral> {
    const known = this.uncommitted.get(runner);
    if (known) return known;
    const entities = new Set<ObjectLiteral>();
    this.uncommitted.set(runner, entities);
    // Transaction hooks on this subscriber would make every job pay for the broadcast.
    const [commit, rollback] = [runner.commitTransaction.bind(runner), runner.rollbackTransaction.bind(runner)];
    runner.commitTransaction = async () => {
      await commit();
      if (!runner.isTransactionActive) entities.clear();
    };
    runner.rollbackTransaction = () => {
      for (const entity of entities) trackers.get(entity)?.forget(entity);
      entities.clear();
      return rollback();
    };
    return entities;
  }
}
