// Every way of writing that TypeORM's API and the Nest docs' recipes offer. Each acts on the account that it is given.
import { Inject, Injectable } from '@nestjs/common';
import { InjectEntityManager, InjectRepository } from '@nestjs/typeorm';
import { randomUUID } from 'node:crypto';
import {
  BaseEntity,
  Column,
  DataSource,
  DeleteDateColumn,
  Entity,
  EntityManager,
  JoinTable,
  ManyToMany,
  PrimaryColumn,
  Repository,
  Tree,
  TreeChildren,
  TreeParent,
} from 'typeorm';
import type { QueryRunner } from 'typeorm';
import { UnitOfWork } from '../../../src/core/index.js';

@Entity('accounts')
export class Account extends BaseEntity {
  @PrimaryColumn('varchar', { length: 150 }) id!: string;
  @Column('int', { default: 0 }) balance!: number;
  @DeleteDateColumn() deletedAt!: Date | null;
  @ManyToMany(() => Account, { cascade: ['insert'], createForeignKeyConstraints: false })
  @JoinTable({ name: 'friends', joinColumn: { name: 'id' }, inverseJoinColumn: { name: 'friend' } })
  friends!: Account[];
}

@Entity('folders')
@Tree('materialized-path')
export class Folder {
  @PrimaryColumn('varchar', { length: 150 }) id!: string;
  @TreeParent() parent!: Folder | null;
  @TreeChildren() children!: Folder[];
}

@Injectable()
export class AccountRepository extends Repository<Account> {
  constructor(dataSource: DataSource) {
    super(Account, dataSource.createEntityManager());
  }

  async deposit(id: string) {
    const account = await this.findOneByOrFail({ id });
    account.balance += 100;
    await this.save(account);
  }
}

/** The Nest docs' recipe for an app without TypeOrmModule.forFeature. */
export const providedRepository = {
  provide: 'ACCOUNT_REPOSITORY',
  useFactory: (dataSource: DataSource) => dataSource.getRepository(Account),
  inject: [DataSource],
};

/** The id of a new row, which counts as a write to the account. */
const beside = (id: string) => `${id}+${randomUUID()}`;
const ADD = 'UPDATE accounts SET balance = balance + 1 WHERE id = ?';

@Injectable()
export class Ways {
  private readonly oldRunner: QueryRunner;

  constructor(
    private readonly dataSource: DataSource,
    @InjectEntityManager() private readonly manager: EntityManager,
    @InjectRepository(Account) private readonly accounts: Repository<Account>,
    @Inject('ACCOUNT_REPOSITORY') private readonly provided: Repository<Account>,
    private readonly custom: AccountRepository,
    private readonly uow: UnitOfWork,
  ) {
    this.oldRunner = dataSource.createQueryRunner();
  }

  onApplicationShutdown() {
    return this.oldRunner.release();
  }

  private async onRunner(work: (runner: QueryRunner) => Promise<unknown>) {
    const runner = this.dataSource.createQueryRunner();
    await runner.connect();
    await work(runner).finally(() => runner.release());
  }

  /** The Nest docs' recipe, with the check that many apps add to its clean-up. */
  private byHand(work: (runner: QueryRunner) => Promise<unknown>) {
    return this.onRunner(async (runner) => {
      await runner.startTransaction();
      try {
        await work(runner);
        await runner.commitTransaction();
      } finally {
        if (runner.isTransactionActive) await runner.rollbackTransaction();
      }
    });
  }

  readonly all: Record<string, (id: string) => Promise<unknown>> = {
    'repository.save': (id) => this.accounts.save({ id: beside(id) }),
    'repository.save with a cascade': (id) => this.accounts.save({ id, friends: [{ id: beside(id) }] }),
    'repository.save in chunks': (id) => this.accounts.save([{ id: beside(id) }, { id: beside(id) }], { chunk: 1 }),
    'repository.save with no transaction': (id) => this.accounts.save({ id: beside(id) }, { transaction: false }),
    'repository.insert': (id) => this.accounts.insert({ id: beside(id) }),
    'repository.upsert': (id) => this.accounts.upsert({ id, balance: 5 }, ['id']),
    'repository.update': (id) => this.accounts.update(id, { balance: 5 }),
    'repository.increment': (id) => this.accounts.increment({ id }, 'balance', 1),
    'repository.decrement': (id) => this.accounts.decrement({ id }, 'balance', 1),
    'repository.delete': (id) => this.accounts.delete(id),
    'repository.remove': (id) => this.accounts.remove(this.accounts.create({ id })),
    'repository.softDelete': (id) => this.accounts.softDelete(id),
    'repository.restore': (id) => this.accounts.softDelete(id).then(() => this.accounts.restore(id)),
    'repository.softRemove': (id) => this.accounts.softRemove({ id }),
    'repository.recover': (id) => this.accounts.softRemove({ id }).then(() => this.accounts.recover({ id })),
    'repository.query': (id) => this.accounts.query(ADD, [id]),
    'repository.sql': (id) => this.accounts.sql`UPDATE accounts SET balance = balance + 1 WHERE id = ${id}`,
    'repository.createQueryBuilder': (id) =>
      this.accounts.createQueryBuilder().update().set({ balance: 5 }).whereInIds([id]).execute(),
    'repository.extend': (id) => this.accounts.extend({}).increment({ id }, 'balance', 1),
    'a custom repository': (id) => this.custom.deposit(id),
    'a provided repository': (id) => this.provided.save({ id, balance: 5 }),
    'manager.getRepository': (id) => this.manager.getRepository(Account).save({ id, balance: 5 }),
    'manager.getTreeRepository': (id) =>
      this.manager.getTreeRepository(Folder).save({ id: beside(id), parent: { id: 'root' } }),
    'manager.withRepository': (id) =>
      this.manager.transaction((manager) => manager.withRepository(this.accounts).save({ id, balance: 5 })),
    'manager.transaction': (id) =>
      this.manager.transaction((outer) => outer.transaction((inner) => inner.query(ADD, [id]))),
    'dataSource.transaction': (id) =>
      this.dataSource.transaction((manager) => manager.save(Account, { id, balance: 5 })),
    'dataSource.query': (id) => this.dataSource.query(ADD, [id]),
    'dataSource.createEntityManager': (id) => this.dataSource.createEntityManager().save(Account, { id, balance: 5 }),
    'dataSource.createQueryBuilder': (id) =>
      this.dataSource
        .createQueryBuilder()
        .insert()
        .into(Account)
        .values({ id: beside(id) })
        .execute(),
    'a builder that deletes': (id) =>
      this.dataSource.createQueryBuilder().delete().from(Account).where({ id }).execute(),
    'a builder with useTransaction': (id) =>
      this.accounts.createQueryBuilder().useTransaction(true).softDelete().where({ id }).execute(),
    'a relation builder': (id) => this.accounts.createQueryBuilder().relation('friends').of(id).add(beside(id)),
    'Active Record': async (id) => Object.assign(await Account.findOneByOrFail({ id }), { balance: 5 }).save(),
    "Active Record's class": (id) => Account.update(id, { balance: 5 }),
    'dataSource.createQueryRunner': (id) => this.onRunner((runner) => runner.query(ADD, [id])),
    "a runner's manager": (id) => this.onRunner((runner) => runner.manager.save(Account, { id, balance: 5 })),
    "a runner's transaction": (id) => this.byHand((runner) => runner.manager.save(Account, { id, balance: 5 })),
    "a runner's savepoint": (id) =>
      this.byHand(async (runner) => {
        await runner.startTransaction();
        await runner.query(ADD, [id]);
        await runner.rollbackTransaction();
        await runner.query(ADD, [id]);
      }),
    'a runner made at start': (id) => this.oldRunner.query(ADD, [id]),
    "the driver's runner": (id) => {
      const runner = this.dataSource.driver.createQueryRunner('master');
      return runner.query(ADD, [id]).finally(() => runner.release());
    },
    'a locked read and a save': (id) =>
      this.dataSource.transaction(async (manager) => {
        const account = await manager.findOneOrFail(Account, { where: { id }, lock: { mode: 'pessimistic_write' } });
        await manager.save(Object.assign(account, { balance: account.balance + 1 }));
      }),
    'a write for each row of a stream': async (id) => {
      for await (const row of await this.accounts.createQueryBuilder('a').where({ id }).stream()) {
        await this.dataSource.query(ADD, [row.a_id]);
      }
    },
    'a procedure': (id) => this.dataSource.query('CALL deposit(?)', [id]),
    'a function': (id) => this.dataSource.query('SELECT deposited(?)', [id]),
    'a temporary table': (id) =>
      this.onRunner(async (runner) => {
        await runner.query('CREATE TEMPORARY TABLE chosen AS SELECT ? AS id', [id]);
        await runner.query('INSERT INTO accounts (id) SELECT CONCAT(id, ?) FROM chosen', [beside('')]);
        await runner.query('DROP TEMPORARY TABLE chosen');
      }),
    'the unit of work': (id) =>
      this.uow.transaction(async () => ((await this.uow.findOne(Account, { where: { id } }))!.balance += 1)),
  };
}

/** Triggers note each write in the transaction that makes it. */
export const SCHEMA = [
  "INSERT INTO folders (id, mpath) VALUES ('root', 'root.')",
  'CREATE TABLE writes (account VARCHAR(150) NOT NULL)',
  ...['accounts', 'friends', 'folders'].flatMap((table) =>
    ['INSERT', 'UPDATE', 'DELETE'].map(
      (verb) => `CREATE TRIGGER ${table}_${verb} AFTER ${verb} ON ${table} FOR EACH ROW
        INSERT INTO writes VALUES (SUBSTRING_INDEX(${verb === 'DELETE' ? 'OLD' : 'NEW'}.id, '+', 1))`,
    ),
  ),
  'CREATE PROCEDURE deposit(who VARCHAR(150)) INSERT INTO writes VALUES (who)',
  `CREATE FUNCTION deposited(who VARCHAR(150)) RETURNS INT DETERMINISTIC
   BEGIN INSERT INTO writes VALUES (who); RETURN 1; END`,
];
