import type { EntityMetadata, ObjectLiteral } from 'typeorm';

export type Column = EntityMetadata['columns'][number];
export type Relation = EntityMetadata['relations'][number];

/** Names an entity's row, if it has a key yet. Classes that share a table share their names. */
export function keyOf(entity: ObjectLiteral, metadata: EntityMetadata): string | undefined {
  if (metadata.parentEntityMetadata) return keyOf(entity, metadata.parentEntityMetadata);
  const id = metadata.primaryColumns.map((column): unknown => column.getEntityValue(entity));
  if (id.some((part) => part === undefined || part === null)) return undefined;
  return `${metadata.name} ${id.map((part) => JSON.stringify(typeof part === 'bigint' ? String(part) : part)).join()}`;
}

/** Names the row that some of a junction table's columns point at. */
export function keyAtEnd(link: ObjectLiteral, columns: readonly Column[]): string | undefined {
  const id: ObjectLiteral = {};
  for (const column of columns) column.referencedColumn?.setEntityValue(id, link[column.propertyName]);
  const metadata = columns[0]?.referencedColumn?.entityMetadata;
  return metadata && keyOf(id, metadata);
}

/** The entity, or the embedded object in it, that has the property. */
export function holderOf(entity: ObjectLiteral, { embeddedMetadata }: Column | Relation): ObjectLiteral | undefined {
  const path = embeddedMetadata?.parentPropertyNames ?? [];
  return path.reduce<ObjectLiteral | undefined>((holder, name) => holder?.[name] as ObjectLiteral, entity);
}

export function hasOwnProperty({ isVirtual, propertyName, relationMetadata }: Column): boolean {
  return !isVirtual && propertyName !== relationMetadata?.propertyName;
}

export function isWritable(column: Column): boolean {
  if (column.isVirtual && column.relationMetadata?.persistenceEnabled === false) return false;
  return column.isUpdate && !column.isDiscriminator && !column.isVirtualProperty;
}

export function isGeneratedOnUpdate({ isVersion, isUpdateDate, asExpression }: Column): boolean {
  return isVersion || isUpdateDate || asExpression !== undefined;
}

/** Asking TypeORM for the key behind a lazy relation would send the query that loads it. */
export function valueIn(entity: ObjectLiteral, column: Column): unknown {
  const relation = column.relationMetadata;
  if (!relation?.isLazy || hasOwnProperty(column)) return column.getEntityValue(entity);
  const related = relatedIn(entity, relation);
  return related && typeof related === 'object' ? column.referencedColumn?.getEntityValue(related) : related;
}

/** What a relation holds. A lazy one is not loaded. */
export function relatedIn(entity: ObjectLiteral, relation: Relation): unknown {
  return holderOf(entity, relation) ? relation.getEntityValue(entity) : undefined;
}

/** TypeORM's own setter would merge the new entity's fields into the former entity. */
export function setRelated(entity: ObjectLiteral, relation: Relation, related: unknown): void {
  const holder = holderOf(entity, relation);
  const name = relation.propertyName;
  if (!holder) return;
  if (!relation.isLazy) holder[name] = related;
  else Object.assign(holder, { [`__${name}__`]: related, [`__has_${name}__`]: related !== undefined });
}

/** The part of a find's `select` that stands for a column or a relation. */
export function selectionAt(select: unknown, propertyPath: string): unknown {
  if (Array.isArray(select)) return select.includes(propertyPath);
  return propertyPath
    .split('.')
    .reduce((part, name) => (part === true ? part : (part as ObjectLiteral)?.[name]), select);
}

/** A column that was not read keeps the initial value that its class gives it, which says nothing of the row. */
export function wasRead(column: Column, select: unknown): boolean {
  const isPartial = Object.values(select ?? {}).some(Boolean);
  return column.isVirtual || (isPartial ? !!selectionAt(select, column.propertyPath) : column.isSelect);
}
