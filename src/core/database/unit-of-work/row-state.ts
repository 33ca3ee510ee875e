import { isDeepStrictEqual } from 'node:util';
import type { Driver, EntityManager, EntityMetadata, ObjectLiteral } from 'typeorm';
import {
  type Column,
  hasOwnProperty,
  holderOf,
  isGeneratedOnUpdate,
  isWritable,
  keyOf,
  relatedIn,
  type Relation,
  StoredValue,
  valueIn,
  wasRead,
} from './entity-shape.js';
import { RelationState } from './relation-state.js';

export interface RowChanges {
  readonly values: ReadonlyMap<Column, unknown>;
  readonly writeLinks: (manager: EntityManager) => Promise<void>;
  /** Counts them as changes again, after a write that failed. */
  readonly giveBack: () => void;
}

/** One tracked entity, with the values that its row had when it was last read or written. */
export class RowState {
  readonly relations: readonly RelationState[];
  /** The row's primary key in the database. */
  id: ObjectLiteral = {};
  /** Which of an update's listeners a flush is calling. */
  phase?: 'before' | 'after';
  private stored = new Map<Column, StoredValue>();

  constructor(
    readonly entity: ObjectLiteral,
    readonly metadata: EntityMetadata,
    private readonly driver: Driver,
    /** The row's name in its identity map. */
    public key: string,
    /** When the row was first read or last written, on its identity map's count. */
    public touchedAt: number,
  ) {
    this.relations = metadata.relations.map((relation) => new RelationState(entity, relation));
    this.markAllStored();
  }

  get hasChanged(): boolean {
    return this.changes().length > 0;
  }

  /** The row's name by the entity's present key. */
  get presentKey(): string {
    return keyOf(this.entity, this.metadata) ?? this.key;
  }

  /** A relation that was given an entity that has no key yet. */
  get unsavedRelation(): Relation | undefined {
    return this.relations.find((state) => state.hasUnsaved)?.relation;
  }

  /** The names of the columns and relations that have changed. */
  changes(): string[] {
    const relations = this.relations.filter((state) => state.hasChanged).map((state) => state.relation);
    return [...this.changedColumns(), ...relations].map(({ propertyPath }) => propertyPath);
  }

  changedColumns(): Column[] {
    return this.differingColumns().filter(isWritable);
  }

  /** Includes the columns that an UPDATE leaves out. */
  differingColumns(): Column[] {
    return this.metadata.columns.filter((column) => {
      const value = this.valueOf(column);
      return value !== undefined && !this.isStored(column, value);
    });
  }

  loadedRelations(): Relation[] {
    return this.relations.filter((state) => state.current !== undefined).map((state) => state.relation);
  }

  repointedRelations(): Relation[] {
    const moved = new Set(this.changedColumns().map((column) => column.relationMetadata));
    return this.loadedRelations().filter((relation) => moved.has(relation));
  }

  /** Answers a function that lists the columns that have changed since this call. */
  watch(): () => Column[] {
    const { columns } = this.metadata;
    const earlier = columns.map((column) => new StoredValue(this.valueOf(column), column, this.driver));
    return () => columns.filter((column, index) => !earlier[index]?.matches(this.valueOf(column)));
  }

  /** Hands over what is to be written, and counts it as stored. What changes during the write is thus a new change. */
  takeChanges(): RowChanges {
    const unsaved = this.unsavedRelation;
    if (unsaved) {
      const { propertyPath, inverseEntityMetadata: related } = unsaved;
      throw new Error(`${this.key} (${propertyPath}) refers to a new ${related.name}. Call persist() on that first.`);
    }
    const values = new Map(this.changedColumns().map((column) => [column, this.valueOf(column)]));
    for (const column of values.keys()) this.alignWithRelation(column);
    const links = this.relations.filter((state) => state.hasChanged).map((state) => state.planLinks());
    const giveBack = this.checkpoint();
    this.markAllStored();
    const writeLinks = async (manager: EntityManager): Promise<void> => {
      for (const write of links) await write(manager);
    };
    return { values, writeLinks, giveBack };
  }

  /** Takes over the values that the database has set in an update. */
  takeGenerated(generated: ObjectLiteral): void {
    const columns = this.metadata.columns.filter(
      (it) => isGeneratedOnUpdate(it) && valueIn(generated, it) !== undefined,
    );
    for (const column of columns) column.setEntityValue(this.entity, valueIn(generated, column));
    this.markStored(columns);
  }

  /** Takes over a newer read of the row. Changes that are not flushed yet stay. */
  refreshFrom(fresh: ObjectLiteral, select: unknown): void {
    const changed = new Set(this.changedColumns());
    const clean = this.metadata.columns.filter(
      (column) => !changed.has(column) && wasRead(column, select) && valueIn(fresh, column) !== undefined,
    );
    for (const state of this.relations) {
      const { joinColumns } = state.relation;
      if (state.hasChanged || joinColumns.some((column) => changed.has(column))) continue;
      const related = relatedIn(fresh, state.relation);
      const hasMoved = joinColumns.some(
        (column) => clean.includes(column) && !this.isStored(column, valueIn(fresh, column)),
      );
      if (related !== undefined || hasMoved) state.replaceWith(related);
    }
    for (const column of clean) if (hasOwnProperty(column)) column.setEntityValue(this.entity, valueIn(fresh, column));
    this.markStored(clean);
  }

  /** Takes over what a lazy relation has loaded, which is no change. */
  takeLoaded(state: RelationState, related: unknown): void {
    state.replaceWith(related);
    this.markStored(state.relation.joinColumns.filter((column) => column.isVirtual));
  }

  markAllStored(): void {
    this.id = this.metadata.getEntityIdMap(this.entity) ?? {};
    for (const state of this.relations) state.markStored();
    this.markStored(this.metadata.columns);
  }

  /** `softRemove()` and `recover()` write no other change. They set each nullable column that was not read to null. */
  markDeleteDateStored(): void {
    const isFilledIn = (column: Column): boolean =>
      this.stored.get(column)?.value === undefined && this.valueOf(column) === null;
    this.markStored(this.metadata.columns.filter((it) => it.isDeleteDate || isGeneratedOnUpdate(it) || isFilledIn(it)));
  }

  markStored(columns: readonly Column[]): void {
    for (const column of columns) this.stored.set(column, new StoredValue(this.valueOf(column), column, this.driver));
  }

  private checkpoint(): () => void {
    const [id, stored, relations] = [this.id, new Map(this.stored), this.relations.map((state) => state.checkpoint())];
    return () => {
      this.id = id;
      this.stored = stored;
      for (const restore of relations) restore();
    };
  }

  private isStored(column: Column, value: unknown): boolean {
    return this.stored.get(column)?.matches(value) ?? false;
  }

  /** A foreign key can be set through its own property or through its relation. TypeORM would heed only the latter. */
  private valueOf(column: Column): unknown {
    const state = this.relationBeside(column);
    if (!state) return valueIn(this.entity, column);
    const hasMoved = state.isRepointed && !this.isStored(column, state.keyFor(column));
    return hasMoved ? state.keyFor(column) : holderOf(this.entity, column)?.[column.propertyName];
  }

  /** Brings a foreign key's property and its relation to agree. */
  private alignWithRelation(column: Column): void {
    const state = this.relationBeside(column);
    if (!state) return;
    const key = this.valueOf(column);
    column.setEntityValue(this.entity, key);
    if (!isDeepStrictEqual(state.keyFor(column), key)) state.replaceWith(undefined);
  }

  private relationBeside(column: Column): RelationState | undefined {
    const { relationMetadata } = column;
    if (!relationMetadata || !hasOwnProperty(column)) return undefined;
    return this.relations.find(({ relation }) => relation === relationMetadata);
  }
}
