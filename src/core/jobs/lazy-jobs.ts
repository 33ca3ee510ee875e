import { Injectable } from '@nestjs/common';
import { savepointStartedHere } from '../database/transactions/surroundings.js';
import type { Transaction } from '../database/transactions/transaction.js';
import { Transactions } from '../database/transactions/transactions.js';
import { type DeferredUpdate, DeferredUpdates } from '../operations/deferred-updates.js';
import { messageOf } from '../runtime/errors.js';
import { type JobRun, type NewJob, parentJob } from './job.js';
import { JobRegistry } from './job.registry.js';
import { JobWriter } from './job.writer.js';

class StoreLazyJobs implements DeferredUpdate {
  constructor(
    private readonly writer: JobWriter,
    private readonly jobs: NewJob[],
  ) {}

  merge(later: this): void {
    for (const job of later.jobs) this.jobs.push(job);
  }

  async run(): Promise<void> {
    try {
      await this.writer.write(this.jobs);
    } catch (error) {
      const types = [...new Set(this.jobs.map(({ type }) => type.name))].join(', ');
      throw new Error(`${this.jobs.length} lazy jobs (${types}) could not be stored: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }
}

/** Jobs that wait in the operation's memory. */
@Injectable()
export class LazyJobs {
  private readonly waitingForCommit = new WeakMap<Transaction, NewJob[]>();

  constructor(
    private readonly deferred: DeferredUpdates,
    private readonly writer: JobWriter,
    private readonly registry: JobRegistry,
    private readonly transactions: Transactions,
  ) {}

  add(jobs: NewJob[]): void {
    const transaction = parentJob.get()?.transaction;
    const later = (): void => this.deferred.addLast(new StoreLazyJobs(this.writer, jobs));
    if (!transaction?.isOpen || transaction !== this.transactions.current) return later();

    // Each call has a hook of its own, so that a savepoint's rollback drops just its jobs. The rest share an INSERT.
    let isStored = false;
    transaction.addHook({
      level: savepointStartedHere() ?? transaction.level,
      beforeCommit: async () => {
        const gathered = this.waitingForCommit.get(transaction) ?? this.startGathering(transaction);
        for (const job of jobs) gathered.push(job);
        isStored = true;
      },
      // Work that the handler did not await may come while the commit is under way.
      committed: () => isStored || later(),
    });
  }

  /** Runs the handler as a deferred update, and stores the job only if that fails or too many updates wait. */
  defer(job: NewJob): void {
    const { type, payload, root } = job;
    // Limits, timeouts and roots are kept by workers.
    if (type.isLimited || type.timeout || root || !this.registry.find(type.name)) return this.add([job]);
    const update = {
      run: () => this.registry.invoke(type, type.instantiate(payload), runWithoutJob()),
      enqueue: () => this.writer.write([job]),
    };
    this.deferred.add(update, { transaction: type.transaction });
  }

  private startGathering(transaction: Transaction): NewJob[] {
    const gathered: NewJob[] = [];
    this.waitingForCommit.set(transaction, gathered);
    const beforeCommit = async (): Promise<void> => {
      this.waitingForCommit.delete(transaction);
      await this.writer.write(gathered, transaction);
    };
    transaction.addHook({ level: transaction.root, beforeCommit });
    return gathered;
  }
}

/** With no stored job there is nothing to resume: if the update fails, its job starts from the beginning. */
function runWithoutJob(): JobRun {
  const { signal } = new AbortController();
  return { id: undefined, attempt: 1, signal, state: undefined, checkpoint: async () => {}, progress: () => {} };
}
