import { Injectable } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import type { EntityManager } from 'typeorm';
import { currentOperation } from '../../runtime/operation.js';
import { Database } from '../database.js';
import { checkSeam } from '../typeorm/check-seam.js';
import { fitClsTransactional } from '../typeorm/cls-transactional.js';
import { StartedByHand } from '../typeorm/host-transaction.js';
import { managerOf, subscribersOf } from '../typeorm/joined-runner.js';
import { Seam } from '../typeorm/seam.js';
import { fitTypeormTransactional } from '../typeorm/typeorm-transactional.js';
import { Level } from './level.js';
import {
  type CallerTransaction,
  currentFrame,
  type Fence,
  findFrame,
  type Frame,
  inLevel,
  levelAround,
  outlivedFences,
  scopedFences,
} from './surroundings.js';
import { Transaction, type TransactionOptions } from './transaction.js';

/** The transactions that Orloj has open in an operation. */
export class OpenTransactions extends Set<Transaction> {}

/** Runs work where another library's transaction around the caller does not count. */
export type Exit = <T>(work: () => Promise<T>) => Promise<T>;

/** Opens transactions that everything on the data source joins, and finds the one that a caller is in. */
@Injectable()
export class Transactions {
  readonly seam: Seam;
  readonly exits: Exit[] = [];

  constructor(
    private readonly database: Database,
    private readonly discovery: DiscoveryService,
  ) {
    this.seam = new Seam(database.dataSource);
  }

  async fitIn(): Promise<void> {
    const { dataSource } = this.database;
    await this.database.readServer();
    await fitTypeormTransactional(dataSource, this);
    fitClsTransactional(this.discovery, dataSource, this);
    await checkSeam(dataSource, this);
  }

  /** Orloj's transaction around the running code, unless that has committed. */
  get current(): Transaction | undefined {
    return levelAround(this.database.dataSource)?.live?.transaction;
  }

  /** Whether the running code has outlived the committed transaction, or the `outside`, that it was started in. */
  get hasOutlived(): boolean {
    return !!outlivedFences(this.database.dataSource);
  }

  /** The manager of the innermost transaction around the running code, or the data source's own outside any. */
  get manager(): EntityManager {
    const level = levelAround(this.database.dataSource)?.live;
    return level ? managerOf(level) : this.database.dataSource.manager;
  }

  /** Opens a transaction of its own, whatever is open around it. It commits when the work returns. */
  run<T>(work: (transaction: Transaction) => T | Promise<T>, options: TransactionOptions = {}): Promise<T> {
    const { database } = this;
    const outlived = outlivedFences(database.dataSource);
    if (outlived) return apartFrom(outlived, () => this.run(work, options));

    const transaction = new Transaction(database, { onBegin: subscribersOf(database.dataSource), ...options });
    const open = currentOperation.get()?.own(OpenTransactions).add(transaction);
    const steps = async (): Promise<T> => {
      try {
        const result = await work(transaction);
        if (!transaction.endIfUnused()) await transaction.commit();
        return result;
      } catch (error) {
        await transaction.rollback(error);
        const { partlyCommitted } = transaction.connection;
        if (partlyCommitted && partlyCommitted !== error) partlyCommitted.cause = error;
        throw partlyCommitted ?? error;
      } finally {
        open?.delete(transaction);
      }
    };
    return inLevel(transaction.root, () => this.leaveLibraries(steps));
  }

  /** Runs work as if no transaction were open around it. */
  outside<T>(work: () => Promise<T>): Promise<T> {
    return this.hide(() => {
      const frame = currentFrame.get() as Frame;
      return this.leaveLibraries(work).finally(() => (frame.outlivedFences = scopedFences.get() ?? []));
    });
  }

  /** Like `outside`, for a library that sees to its own context. */
  hide<T>(work: () => T): T {
    const left = levelAround(this.database.dataSource) ?? findFrame((frame) => !!frame.left)?.left;
    return currentFrame.run({ kind: 'outside', left }, work);
  }

  /** The transaction that a write made on the caller's behalf belongs in, Orloj's or the host's. */
  ofCaller(manager?: EntityManager): CallerTransaction | undefined {
    if (manager?.queryRunner?.isReleased) throw new Error('The transaction of the given manager has ended.');
    if (manager?.queryRunner) return this.seam.transactionOf(manager.queryRunner);
    if (manager) return levelAround(this.database.dataSource)?.live;
    const { found, isClear } = this.candidates();
    if (isClear) return found[0];
    throw new Error(
      'A transaction was started by hand on a QueryRunner, and it is unclear whether this call belongs to it. ' +
        'Pass { manager }: the manager of the transaction to join, or dataSource.manager for none.',
    );
  }

  /** Where Orloj's own writes on the caller's behalf go: into the caller's transaction, or straight to the database. */
  forCaller(manager?: EntityManager): CallerTransaction {
    return this.ofCaller(manager) ?? { sql: this.database.sql, afterCommit: (hook) => void hook() };
  }

  /** Calls the hook once the caller's work is committed, and never if it is rolled back. In doubt, all must commit. */
  whenCommitted(hook: () => void): void {
    const { found } = this.candidates();
    let waiting = found.length;
    if (waiting === 0) hook();
    for (const transaction of found) transaction.afterCommit(() => --waiting === 0 && hook());
  }

  /** The transactions that the running code might mean, and whether it surely means the first and only one. */
  private candidates(): { found: CallerTransaction[]; isClear: boolean } {
    const { dataSource } = this.database;
    const byHand: CallerTransaction[] = [];
    let outside: object | undefined;
    for (let frame = currentFrame.get(); frame; frame = frame.outer) {
      const { kind, transaction } = frame;
      if (kind === 'outside') outside = frame;
      const isLevel = transaction instanceof Level;
      if (!transaction || (isLevel ? transaction.transaction : transaction).dataSource !== dataSource) continue;
      const applies = isLevel && kind !== 'by hand' ? !!transaction.live : transaction.state === 'open';
      if (!applies) continue;
      if (kind !== 'by hand') return { found: byHand.length > 0 ? byHand : [transaction], isClear: byHand.length < 2 };
      if (!byHand.includes(transaction)) byHand.push(transaction);
    }
    const elsewhere = [...(currentOperation.get()?.peek(StartedByHand) ?? [])].filter(
      (it) => it.state === 'open' && it.outside === outside && !byHand.includes(it),
    );
    return { found: [...byHand, ...elsewhere], isClear: elsewhere.length === 0 && byHand.length < 2 };
  }

  private leaveLibraries<T>(work: () => Promise<T>): Promise<T> {
    return this.exits.reduce((inner, exit) => () => exit(inner), work)();
  }
}

function apartFrom<T>(outlived: readonly Fence[], work: () => T): T {
  const ownFences = scopedFences.get()?.filter((fence) => !outlived.includes(fence));
  return currentOperation.run(undefined, () => scopedFences.run(ownFences, () => inLevel(undefined, work)));
}
