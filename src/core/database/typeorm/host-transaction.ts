import type { Connection } from 'mysql2';
import type { DataSource, QueryRunner } from 'typeorm';
import { Sql } from '../sql.js';
import { type CallerTransaction, findFrame } from '../transactions/surroundings.js';
import type { Hook } from '../transactions/transaction.js';

/** The transactions that the host has started by hand in an operation, and not ended. */
export class StartedByHand extends Set<HostTransaction> {
  /** Whether one was given back to the pool still open. */
  hasLeaked = false;
}

/** A transaction that the host opened through TypeORM, outside any of Orloj's. Orloj only watches it. */
export class HostTransaction implements CallerTransaction {
  /** The innermost `outside` frame around its start. Code that has stepped outside since cannot mean it. */
  readonly outside: object | undefined = findFrame(({ kind }) => kind === 'outside');
  /** What waits for its end: a list for the transaction, and one for each open savepoint. */
  private readonly hooks: Pick<Hook, 'committed' | 'undone'>[][] = [[]];

  constructor(
    readonly dataSource: DataSource,
    readonly runner: QueryRunner,
    readonly startedAmong?: StartedByHand,
  ) {
    startedAmong?.add(this);
  }

  get state(): 'open' | 'ended' {
    return this.hooks.length > 0 && this.runner.isTransactionActive && !this.runner.isReleased ? 'open' : 'ended';
  }

  get sql(): Sql {
    return new Sql(async (use) => {
      const connection = (await this.runner.connect()) as Connection;
      if (this.state !== 'open') throw new Error('The transaction has ended, so nothing more can run in it.');
      return use(connection);
    });
  }

  afterCommit(committed: () => unknown): void {
    this.hooks.at(-1)?.push({ committed });
  }

  afterRollback(undone: () => unknown): void {
    this.hooks.at(-1)?.push({ undone });
  }

  enterSavepoint(): void {
    this.hooks.push([]);
  }

  leaveSavepoint(isKept: boolean): void {
    for (const hook of this.hooks.length > 1 ? (this.hooks.pop() ?? []) : []) {
      if (isKept) this.hooks.at(-1)?.push(hook);
      else hook.undone?.(undefined);
    }
  }

  end(isCommitted: boolean): void {
    this.startedAmong?.delete(this);
    for (const { committed, undone } of this.hooks.splice(0).flat()) (isCommitted ? committed : undone)?.(undefined);
  }
}
