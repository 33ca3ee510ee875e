import type { DataSource, EntityManager, EntityMetadata, ObjectLiteral } from 'typeorm';
import { Scoped } from '../../runtime/scope.js';
import { keyAtEnd, keyOf, relatedIn, type Relation, selectionAt, setRelated } from './entity-shape.js';
import { RowState } from './row-state.js';
import { updateRow } from './row-update.js';
import { entitiesBeingSaved, type Tracker, trackers } from './save.observer.js';

/** Listeners may change further entities, and theirs in turn. Past this many rounds they are going in a circle. */
const MAX_ROUNDS = 100;

const insideUpdate = new Scoped<true>();

/** The entities that have passed through a unit of work: one instance for each row, and what is still to be written. */
export class IdentityMap implements Tracker {
  rollbacks = 0;
  private readonly rows = new Map<string, RowState>();
  private readonly states = new Map<ObjectLiteral, RowState>();
  private readonly added = new Map<ObjectLiteral, EntityMetadata>();
  private readonly removed = new Set<ObjectLiteral>();
  /** Rows that a rollback has put out of step with the database. A change to one must not pass unseen. */
  private readonly forgotten = new Map<ObjectLiteral, RowState>();
  private readonly inserting = new Set<ObjectLiteral>();
  private readonly updating = new Map<RowState, Promise<void>>();
  private touches = 0;

  /** Answers the one instance of a row that was just read, and does the same for its loaded relations. */
  adopt<T extends ObjectLiteral>(fresh: T, readAs: EntityMetadata, select?: unknown): T {
    const metadata = metadataOf(fresh, readAs);
    const key = keyOf(fresh, metadata);
    if (key === undefined) throw new Error(`UnitOfWork cannot track ${metadata.name} without its primary key.`);
    for (const relation of metadata.relations) {
      const related = relatedIn(fresh, relation);
      if (!related) continue;
      setRelated(fresh, relation, this.adoptRelated(related, relation, selectionAt(select, relation.propertyPath)));
    }
    const known = this.rows.get(key);
    if (known) known.refreshFrom(fresh, select);
    else this.track(fresh, metadata, key);
    return (known?.entity ?? fresh) as T;
  }

  persist(entity: ObjectLiteral, metadata: EntityMetadata): void {
    this.removed.delete(entity);
    this.forgotten.delete(entity);
    if (!this.states.has(entity)) this.added.set(entity, metadata);
    trackers.set(entity, this);
  }

  remove(entity: ObjectLiteral): void {
    this.forgotten.delete(entity);
    if (!this.added.delete(entity)) this.removed.add(entity);
    trackers.set(entity, this);
  }

  /** Describes each change that a flush would write. */
  unflushed(): string[] {
    return [
      ...[...this.added.keys()].map((entity) => `a new ${entity.constructor.name}`),
      ...[...this.changedRows(), ...this.changedForgotten()].map(describe),
      ...[...this.removed].map((entity) => `a removed ${entity.constructor.name}`),
    ];
  }

  /** Also writes what listeners and subscribers hand to the unit of work meanwhile. They may flush, too. */
  async flush(manager: EntityManager, dataSource: DataSource): Promise<void> {
    // What an after-listener has set, and now asks to have flushed, is a change like any other.
    for (const row of this.updating.keys()) if (row.phase === 'after') row.phase = undefined;
    // This await also lets a lazy relation take the promise that it was just given.
    await Promise.allSettled([...this.updating.values()].filter(() => !insideUpdate.get()));
    const [stale] = this.changedForgotten();
    if (stale) throw new Error(`${describe(stale)} was changed after a rollback. Read it again first.`);
    for (let round = 1; await this.writeOnce(manager, dataSource); round++) {
      if (round < MAX_ROUNDS) continue;
      throw new Error(`Listeners or subscribers make a new change at every write: ${this.unflushed().join('; ')}.`);
    }
  }

  /** A point to which `forgetSince` can return. */
  mark(): number {
    return this.touches;
  }

  /** Forgets what was read, written or changed after the mark. */
  forgetSince(mark: number): void {
    this.rollbacks++;
    // A subscriber's own savepoint must not take with it the change that the subscriber was told of.
    const saving = entitiesBeingSaved();
    for (const entity of this.added.keys()) if (!saving.has(entity)) this.added.delete(entity);
    this.removed.clear();
    for (const row of this.rows.values()) {
      if (row.touchedAt > mark || (row.hasChanged && !this.awaitsWrite(row, saving))) this.forget(row.entity);
    }
    for (const row of this.forgotten.values()) row.markAllStored();
  }

  clear(): void {
    for (const entity of this.states.keys()) trackers.delete(entity);
    for (const entities of [this.rows, this.states, this.added, this.removed, this.forgotten]) entities.clear();
  }

  forget(entity: ObjectLiteral): void {
    const row = this.untrack(entity);
    if (row) this.forgotten.set(entity, row);
  }

  isAnnouncing(entity: ObjectLiteral): boolean {
    return this.states.get(entity)?.phase === 'after';
  }

  noteSaved(entity: ObjectLiteral, metadata: EntityMetadata): void {
    if (this.added.delete(entity) || this.inserting.has(entity)) this.trackSaved(entity, metadata);
    this.touch(entity)?.markAllStored();
  }

  noteDeleteDate(entity: ObjectLiteral): void {
    this.touch(entity)?.markDeleteDateStored();
  }

  noteRemoved(entity: ObjectLiteral): void {
    this.removed.delete(entity);
    this.untrack(entity);
  }

  noteLink(junction: EntityMetadata, link: ObjectLiteral, exists: boolean): ObjectLiteral[] {
    const [owner, inverse] = [keyAtEnd(link, junction.ownerColumns), keyAtEnd(link, junction.inverseColumns)];
    return [true, false].flatMap((isOwning) => {
      const row = this.rows.get((isOwning ? owner : inverse) ?? '');
      const list = row?.relations.find(
        ({ relation: it }) => it.junctionEntityMetadata === junction && it.isOwning === isOwning,
      );
      if (!row || list?.current === undefined) return [];
      list.markLinkStored(isOwning ? inverse : owner, exists);
      this.touch(row.entity);
      return [row.entity];
    });
  }

  /** Answers whether there was anything to write. */
  private async writeOnce(manager: EntityManager, dataSource: DataSource): Promise<boolean> {
    const saving = entitiesBeingSaved();
    let hasWritten = false;
    for (const [entity, metadata] of this.added) {
      if (saving.has(entity)) continue;
      hasWritten = true;
      this.added.delete(entity);
      this.inserting.add(entity);
      await manager.save(entity).finally(() => this.inserting.delete(entity));
      this.trackSaved(entity, metadata);
    }
    for (const row of this.changedRows()) {
      if (this.awaitsWrite(row, saving)) continue;
      hasWritten = true;
      if (this.states.has(row.entity) && !this.removed.has(row.entity)) await this.update(row, manager, dataSource);
    }
    for (const entity of this.removed) {
      if (saving.has(entity)) continue;
      hasWritten = true;
      this.noteRemoved(entity);
      this.noteRemoved(
        this.rows.get(keyOf(entity, dataSource.getMetadata(entity.constructor)) ?? '')?.entity ?? entity,
      );
      await manager.remove(entity);
    }
    return hasWritten;
  }

  /** Whether a write of the row is under way, or an insert that it must wait for. */
  private awaitsWrite(row: RowState, saving: ReadonlySet<unknown>): boolean {
    if (row.phase === 'before' || saving.has(row.entity)) return true;
    return this.inserting.size + saving.size > 0 && !!row.unsavedRelation;
  }

  private async update(row: RowState, manager: EntityManager, dataSource: DataSource): Promise<void> {
    const given = manager.queryRunner;
    const runner = given ?? dataSource.createQueryRunner();
    row.touchedAt = ++this.touches;
    const update = insideUpdate.run(true, () => updateRow(row, runner));
    this.updating.set(row, update);
    try {
      await update;
      this.rename(row);
    } finally {
      if (this.forgotten.has(row.entity)) row.markAllStored();
      if (this.updating.get(row) === update) this.updating.delete(row);
      if (!given) await runner.release();
    }
  }

  private adoptRelated(related: unknown, { inverseEntityMetadata: other }: Relation, select?: unknown): unknown {
    const adopt = (one: unknown): unknown => (isEntity(one, other) ? this.adopt(one, other, select) : one);
    return Array.isArray(related) ? related.map(adopt) : adopt(related);
  }

  private track(entity: ObjectLiteral, metadata: EntityMetadata, key: string): void {
    const row = new RowState(entity, metadata, metadata.connection.driver, key, ++this.touches);
    const former = this.rows.get(key);
    if (former) this.untrack(former.entity);
    this.rows.set(key, row);
    this.states.set(entity, row);
    trackers.set(entity, this);
    for (const state of row.relations) {
      state.onLazyLoad((related) => {
        if (this.states.get(entity) === row) related = this.adoptRelated(related, state.relation);
        row.takeLoaded(state, related);
      });
    }
  }

  /** Tracks an entity that `save()` has written, and those that it has inserted by cascade. */
  private trackSaved(entity: ObjectLiteral, metadata: EntityMetadata, seen = new Set<unknown>()): void {
    seen.add(entity);
    const key = keyOf(entity, metadata);
    if (key !== undefined && !this.states.has(entity)) this.track(entity, metadata, key);
    for (const relation of metadata.relations.filter((it) => it.isCascadeInsert)) {
      const other = relation.inverseEntityMetadata;
      for (const one of [relatedIn(entity, relation)].flat()) {
        if (!isEntity(one, other) || seen.has(one) || this.rows.has(keyOf(one, other) ?? '')) continue;
        this.trackSaved(one, metadataOf(one, other), seen);
      }
    }
  }

  private untrack(entity: ObjectLiteral): RowState | undefined {
    const row = this.states.get(entity);
    if (row) this.rows.delete(row.key);
    this.states.delete(entity);
    trackers.delete(entity);
    return row;
  }

  private touch(entity: ObjectLiteral): RowState | undefined {
    const row = this.states.get(entity);
    if (!row) return undefined;
    row.touchedAt = ++this.touches;
    this.rename(row);
    return row;
  }

  private rename(row: RowState): void {
    const { key, presentKey } = row;
    if (presentKey === key || this.rows.get(key) !== row) return;
    this.rows.delete(key);
    this.rows.set((row.key = presentKey), row);
  }

  private changedForgotten(): RowState[] {
    return [...this.forgotten.values()].filter((row) => row.hasChanged);
  }

  private changedRows(): RowState[] {
    return [...this.rows.values()].filter((row) => !this.removed.has(row.entity) && row.hasChanged);
  }
}

function describe(row: RowState): string {
  return `${row.key} (${row.changes().join(', ')})`;
}

function metadataOf(entity: ObjectLiteral, readAs: EntityMetadata): EntityMetadata {
  return readAs.childEntityMetadatas.find(({ target }) => target === entity.constructor) ?? readAs;
}

/** With `loadRelationIds` a relation holds keys. An `EntitySchema` may have no class to ask. */
function isEntity(related: unknown, { target }: EntityMetadata): related is ObjectLiteral {
  return typeof target === 'function' ? related instanceof target : typeof related === 'object' && related !== null;
}
