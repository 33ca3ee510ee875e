import { Injectable } from '@nestjs/common';
import type { EntityMetadata, ObjectLiteral } from 'typeorm';
import { Database } from '../database/database.js';
import { UnitOfWork } from '../database/unit-of-work/unit-of-work.js';
import type { ItemId } from './cron-failure.manager.js';

/** Names one item's row. */
export interface ItemRef {
  readonly entity: string;
  readonly id: ItemId;
}

/** Finds and locks the rows behind a queue's items. */
@Injectable()
export class ItemRows {
  constructor(
    private readonly database: Database,
    private readonly unitOfWork: UnitOfWork,
  ) {}

  refOf(item: ObjectLiteral): ItemRef {
    const { dataSource } = this.database;
    const metadata = dataSource.hasMetadata(item.constructor) ? dataSource.getMetadata(item.constructor) : undefined;
    const key = metadata?.hasMultiplePrimaryKeys ? undefined : metadata?.primaryColumns[0];
    const id: unknown = key?.getEntityValue(item);
    // The row lock and the ledger's condition compare the id with the column in SQL, where no transformer runs.
    const isPlain =
      (typeof id === 'number' || typeof id === 'string') && `${key?.getEntityValue(item, true)}` === `${id}`;
    if (metadata && isPlain) return { entity: metadata.name, id };
    throw new TypeError(
      'Batches: select must answer entities whose primary key is one number or string, stored as it is.',
    );
  }

  /** Runs work in a transaction and a unit of work of its own, with the item's row locked before anything is read. */
  locked<T>({ entity, id }: ItemRef, work: () => Promise<T>): Promise<T> {
    const { driver } = this.database.dataSource;
    const { tablePath, primaryColumns } = this.metadataOf(entity);
    const table = tablePath.split('.').map((part) => driver.escape(part));
    const key = driver.escape(primaryColumns[0]?.databaseName ?? '');
    return this.unitOfWork.separately(() =>
      this.unitOfWork.inTransaction(
        async ({ sql }) => {
          await sql.select(`SELECT 1 FROM ${table.join('.')} WHERE ${key} = ? FOR UPDATE`, [id]);
          return work();
        },
        { isImplicit: true },
      ),
    );
  }

  /** Reads the item whether or not it is due. */
  load<Item extends ObjectLiteral>({ entity, id }: ItemRef): Promise<Item | null> {
    const where: ObjectLiteral = this.metadataOf(entity).ensureEntityIdMap(id);
    return this.unitOfWork.findOne<ObjectLiteral>(entity, { where, withDeleted: true }) as Promise<Item | null>;
  }

  private metadataOf(entity: string): EntityMetadata {
    return this.database.dataSource.getMetadata(entity);
  }
}
