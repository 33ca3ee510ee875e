import type { EntityManager, ObjectLiteral } from 'typeorm';
import { uncached } from '../typeorm/query-cache.js';
import { type Column, holderOf, keyOf, relatedIn, type Relation, setRelated, valueIn } from './entity-shape.js';

/** One relation of a tracked entity, with what it held when it was last read or written. */
export class RelationState {
  private stored: unknown;

  constructor(
    private readonly entity: ObjectLiteral,
    readonly relation: Relation,
  ) {}

  get current(): unknown {
    return relatedIn(this.entity, this.relation);
  }

  get isRepointed(): boolean {
    return this.current !== this.stored;
  }

  /** Whether it was given an entity that has no key yet. */
  get hasUnsaved(): boolean {
    return (
      this.relation.persistenceEnabled && without(this.current, this.stored).some((related) => !this.hasKey(related))
    );
  }

  /** Whether it has a change that no column of the entity shows. */
  get hasChanged(): boolean {
    if (this.hasUnsaved) return true;
    const { current, stored } = this;
    if (!this.relation.isManyToMany || !this.relation.persistenceEnabled || !Array.isArray(current)) return false;
    return stored === undefined || without(current, stored).length + without(stored, current).length > 0;
  }

  /** The value that the related entity gives one of the relation's key columns. */
  keyFor(column: Column): unknown {
    return this.current === null ? null : valueIn(this.entity, column);
  }

  markStored(): void {
    const { current } = this;
    this.stored = Array.isArray(current) ? [...(current as unknown[])] : current;
  }

  /** Counts one link as stored, if the list agrees with what was written. */
  markLinkStored(key: string | undefined, exists: boolean): void {
    const { current, stored } = this;
    if (!key || !Array.isArray(current) || !Array.isArray(stored)) return;
    const isIt = (related: ObjectLiteral): boolean => keyOf(related, this.relation.inverseEntityMetadata) === key;
    const listed = (current as ObjectLiteral[]).filter(isIt);
    if (listed.length > 0 === exists)
      this.stored = [...(stored as ObjectLiteral[]).filter((it) => !isIt(it)), ...listed];
  }

  /** Answers a function that returns to what now counts as stored. */
  checkpoint(): () => void {
    const { stored } = this;
    return () => (this.stored = stored);
  }

  replaceWith(related: unknown): void {
    setRelated(this.entity, this.relation, related);
    this.markStored();
  }

  /** TypeORM keeps what a lazy relation has loaded where it keeps what was assigned, so only its getter can tell. */
  onLazyLoad(take: (related: unknown) => void): void {
    const { isLazy, propertyName } = this.relation;
    const holder = isLazy ? holderOf(this.entity, this.relation) : undefined;
    const lazy = holder && descriptorOf(holder, propertyName);
    if (!lazy?.get) return;
    const pending = (): unknown => holder?.[`__promise_${propertyName}__`];
    let loading: Promise<unknown> | undefined;
    const get = (): unknown => {
      const isLoad = this.current === undefined && !pending();
      const answer = uncached<unknown>(() => lazy.get?.call(holder)) as Promise<unknown>;
      if (!isLoad) return loading ?? answer;
      const load = answer.then((related) => {
        if (this.current === related) take(related);
        return this.current;
      });
      return (loading = load.finally(() => (loading = undefined)));
    };
    Object.defineProperty(holder, propertyName, { ...lazy, get });
  }

  /** Answers the write of a many-to-many list's present changes. Links that a filtered read left out stay. */
  planLinks(): (manager: EntityManager) => Promise<void> {
    const { entityMetadata, propertyPath } = this.relation;
    const [current, known] = [[this.current].flat(), this.stored];
    return async (manager) => {
      const links = manager.createQueryBuilder().relation(entityMetadata.target, propertyPath).of(this.entity);
      const stored = known ?? (await links.loadMany());
      const added = without(current, stored);
      const removed = without(stored, current).filter((related) => this.hasKey(related));
      // Removing the new links first makes it harmless if the other side, or a save(), has written them already.
      await links.addAndRemove(added, [...removed, ...added]);
    };
  }

  private hasKey(related: unknown): boolean {
    return typeof related !== 'object' || !!keyOf(related as ObjectLiteral, this.relation.inverseEntityMetadata);
  }
}

function descriptorOf(holder: object | null, name: string): PropertyDescriptor | undefined {
  if (!holder) return undefined;
  return Object.getOwnPropertyDescriptor(holder, name) ?? descriptorOf(Object.getPrototypeOf(holder) as object, name);
}

/** Each side is one related entity, a list of them, or nothing. */
function without(related: unknown, others: unknown): unknown[] {
  if (related === others) return [];
  const excluded = new Set([others].flat());
  return [related ?? []].flat().filter((one) => !excluded.has(one));
}
