import { Injectable } from '@nestjs/common';
import { BaseEntity, Column, DataSource, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';

@Entity('effects')
export class Effect extends BaseEntity {
  @PrimaryGeneratedColumn() id!: number;
  @Column('int', { name: 'order_id' }) order!: number;
  @Column('varchar') effect!: string;
}

type Row = Pick<Effect, 'order' | 'effect'>;

/** Writes an order's effects in one of the ways that apps write, chosen by the order's id. */
@Injectable()
export class Effects extends Repository<Effect> {
  constructor(private readonly dataSource: DataSource) {
    super(Effect, dataSource.createEntityManager());
  }

  async write(order: number, effect: string) {
    await this.ways[order % this.ways.length]!({ order, effect });
  }

  private readonly ways: ((row: Row) => Promise<unknown>)[] = [
    ({ order, effect }) =>
      this.dataSource.query('INSERT INTO effects (order_id, effect) VALUES (?, ?)', [order, effect]),
    (row) => this.save(row),
    (row) => Object.assign(new Effect(), row).save(),
    (row) => this.dataSource.createQueryBuilder().insert().into(Effect).values(row).execute(),
    (row) => this.dataSource.transaction((manager) => manager.insert(Effect, row)),
    (row) => this.byHand(row),
    (row) => this.besideRollback(row),
  ];

  private async byHand(row: Row) {
    const runner = this.dataSource.createQueryRunner();
    try {
      await runner.connect();
      await runner.startTransaction();
      await runner.manager.save(Effect, row);
      await runner.commitTransaction();
    } finally {
      if (runner.isTransactionActive) await runner.rollbackTransaction().catch(() => {});
      await runner.release();
    }
  }

  /** Were its twin not undone, or were it undone with its twin, the checks would find it doubled or lost. */
  private async besideRollback(row: Row) {
    const twin = this.dataSource.transaction(async (manager) => {
      await manager.insert(Effect, { ...row });
      throw new Error('Undone.');
    });
    await Promise.all([twin.catch(() => {}), this.insert(row)]);
  }
}
