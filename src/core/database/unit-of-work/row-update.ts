import type { DataSource, EntityManager, EntityMetadata, ObjectLiteral, QueryRunner } from 'typeorm';
import { type Column, hasOwnProperty, type Relation, setRelated } from './entity-shape.js';
import type { RowState } from './row-state.js';
import { SaveObserver } from './save.observer.js';

/**
 * Writes a tracked entity's changes by the steps of `save()`, with its events. `save()` itself would write every column
 * that differs from the row, and so undo what others have written since the entity was read.
 */
export async function updateRow(row: RowState, runner: QueryRunner): Promise<void> {
  const { entity, metadata } = row;
  const { manager, broadcaster } = runner;
  const isSubscribed = hasUpdateSubscriber(manager.connection, metadata);
  const isHeard = isSubscribed || metadata.listeners.length > 0;
  const updatedColumns: Column[] = [];
  const updatedRelations: Relation[] = [];
  const listChanges = (): void => {
    addNew(updatedColumns, row.differingColumns().filter(hasOwnProperty));
    addNew(updatedRelations, row.repointedRelations());
  };
  let databaseEntity: ObjectLiteral | undefined;
  let setByListeners: Column[] = [];
  const announce = (event: 'BeforeUpdate' | 'AfterUpdate'): Promise<void> =>
    broadcaster.broadcast(event, metadata, entity, databaseEntity, updatedColumns, updatedRelations);

  row.phase = 'before';
  try {
    // The caller lists this update before a listener can ask for a flush.
    await Promise.resolve();
    if (isHeard && row.changedColumns().length > 0) {
      if (isSubscribed) databaseEntity = await readRow(row, manager);
      listChanges();
      const changedSince = row.watch();
      await announce('BeforeUpdate');
      setByListeners = changedSince();
      listChanges();
    }
  } finally {
    row.phase = undefined;
  }

  const { id } = row;
  const { values, writeLinks, giveBack } = row.takeChanges();
  try {
    const generated = values.size > 0 ? await sendUpdate(row, id, values, manager) : {};
    await writeLinks(manager);
    row.takeGenerated(generated);
  } catch (error) {
    giveBack();
    throw error;
  }
  for (const relationId of metadata.relationIds) relationId.setValue(entity);
  if (!isHeard || values.size === 0) return;

  // As in save(), what listeners set now stays in memory. Once they await, a change may be other code's and must be
  // written, unless it is to a column that they had set for the write, as when they encrypt it and then decrypt it.
  const changedSince = row.watch();
  row.phase = 'after';
  const announced = announce('AfterUpdate');
  const askedForFlush = row.phase !== 'after';
  row.phase = undefined;
  if (!askedForFlush) row.markStored(changedSince());
  await announced;
  row.markStored(setByListeners);
}

/** Answers the columns that the database has set: the version, the update date and the generated ones. */
async function sendUpdate(
  { entity, metadata }: RowState,
  id: ObjectLiteral,
  values: ReadonlyMap<Column, unknown>,
  manager: EntityManager,
): Promise<ObjectLiteral> {
  const changes: ObjectLiteral = {};
  for (const [column, value] of values) setBare(changes, column, value);

  // Only save() keeps a tree's paths in step with a new parent.
  const parent = metadata.treeType && metadata.treeParentRelation;
  if (parent && parent.joinColumns.some((column) => values.has(column))) {
    const key: ObjectLiteral = {};
    for (const column of parent.joinColumns) column.referencedColumn?.setEntityValue(key, values.get(column));
    setRelated(changes, parent, parent.joinColumns.some((column) => values.get(column) === null) ? null : key);
    for (const column of metadata.primaryColumns) setBare(changes, column, column.getEntityValue(id));
    return manager.save(metadata.target, changes, { listeners: false });
  }

  const { generatedMaps } = await manager
    .createQueryBuilder()
    .update(metadata.target)
    .set(changes)
    .whereEntity(metadata.getEntityIdMap(entity) ?? id)
    .where(id)
    .callListeners(false)
    .execute();
  return generatedMaps[0] ?? {};
}

/** Left to itself, TypeORM would construct an embedded object, whose initial values would be written too. */
function setBare(values: ObjectLiteral, column: Column, value: unknown): void {
  let holder = values;
  for (const name of column.embeddedMetadata?.parentPropertyNames ?? [])
    holder = (holder[name] ??= {}) as ObjectLiteral;
  column.setEntityValue(values, value);
}

/** The row as `save()` shows it to subscribers, with the keys of the relations that the entity has loaded. */
async function readRow(row: RowState, manager: EntityManager): Promise<ObjectLiteral | undefined> {
  const relations = row.loadedRelations().map(({ propertyPath }) => propertyPath);
  const loadRelationIds = { relations, disableMixedMap: true };
  const [found] = await manager
    .getRepository(row.metadata.target)
    .createQueryBuilder()
    .setFindOptions({ loadEagerRelations: false, loadRelationIds, withDeleted: true })
    .whereInIds(row.id)
    .getMany();
  return found;
}

function hasUpdateSubscriber({ subscribers }: DataSource, { target }: EntityMetadata): boolean {
  return subscribers.some((subscriber) => {
    if (subscriber instanceof SaveObserver || !('beforeUpdate' in subscriber || 'afterUpdate' in subscriber))
      return false;
    const heard = subscriber.listenTo?.() ?? Object;
    return heard === Object || heard === target || Object.prototype.isPrototypeOf.call(heard, target);
  });
}

function addNew<T>(list: T[], items: readonly T[]): void {
  list.push(...items.filter((item) => !list.includes(item)));
}
