import { Body, NotFoundException, Param, Query } from '@nestjs/common';
import { IsString } from 'class-validator';
import { type Failure, type FailureFilter, FailureStore, type FailureSummary } from '../../batches/failure.store.js';
import { timeOf } from '../../maintenance/task.board.js';
import { MAX_FAILURES } from '../../runtime/duration.js';
import { AdminController } from '../admin-controller.decorator.js';
import type { Changed, LedgerQueue, LedgerRow, LedgerState, Page } from '../api.types.js';
import { Act, cursorOf, IdPath, Look, OptionalText, pageOf, PageQuery } from './core-route.js';

const IN_STATE: Record<LedgerState, FailureFilter> = {
  failing: { state: 'failing', maxFailures: MAX_FAILURES - 1 },
  exhausted: { state: 'failing', minFailures: MAX_FAILURES },
  permanent: { state: 'permanent' },
  restoring: { state: 'restoring' },
};

class LedgerQuery extends PageQuery {
  @OptionalText()
  readonly queue?: string;

  @OptionalText(Object.keys(IN_STATE))
  readonly state?: LedgerState;
}

class QueueRetry {
  @IsString()
  readonly queue!: string;

  @OptionalText(Object.keys(IN_STATE))
  readonly state?: LedgerState;
}

@AdminController('ledger')
export class LedgerController {
  constructor(private readonly ledger: FailureStore) {}

  @Look('', 'Page<LedgerRow>', 'Failing items and permanent errors, oldest first')
  async list(@Query() query: LedgerQuery): Promise<Page<LedgerRow>> {
    const { queue, state, limit } = query;
    const rows = await this.ledger.list({ queue, ...(state && IN_STATE[state]), after: cursorOf(query) }, limit + 1);
    return pageOf(rows.map(ledgerRow), limit, ({ id }) => id);
  }

  @Look('queues', 'LedgerQueue[]', "Each queue's rows, counted by state")
  async queues(): Promise<LedgerQueue[]> {
    return (await this.ledger.summarize()).map(ledgerQueue);
  }

  @Look(':id', 'LedgerRow', 'One ledger row')
  async one(@Param() { id }: IdPath): Promise<LedgerRow> {
    const [row] = await this.ledger.list({ id }, 1);
    return row ? ledgerRow(row) : noRow(id);
  }

  @Act('retry', 'Changed', "Retry a queue's failing and exhausted items, or those in one state")
  async retryQueue(@Body() { queue, state }: QueueRetry): Promise<Changed> {
    const [any] = await this.ledger.list({ queue }, 1);
    if (!any) throw new NotFoundException(`The ledger has no row of the queue '${queue}'.`);
    return { changed: await this.ledger.retry({ queue, ...(state ? IN_STATE[state] : { state: 'failing' }) }) };
  }

  @Act(':id/retry', 'Changed', "Have the queue's next run try the item again")
  async retry(@Param() { id }: IdPath): Promise<Changed> {
    return { changed: (await this.ledger.retry({ id })) || noRow(id) };
  }

  @Act(':id/resolve', 'Changed', 'Take the item off the list')
  async resolve(@Param() { id }: IdPath): Promise<Changed> {
    return { changed: (await this.ledger.remove({ id })) || noRow(id) };
  }
}

function noRow(id: number): never {
  throw new NotFoundException(`There is no ledger row ${id}. Its item may have gone through since.`);
}

function ledgerRow(row: Failure): LedgerRow {
  return {
    ...row,
    state: row.state === 'failing' && row.failures >= MAX_FAILURES ? 'exhausted' : row.state,
    nextAttemptAt: row.state === 'permanent' ? null : timeOf(row.nextAttemptAt),
    createdAt: row.createdAt.toISOString(),
    updatedAt: row.updatedAt.toISOString(),
  };
}

export function ledgerQueue(summary: FailureSummary): LedgerQueue {
  const { queue, failing, exhausted, permanent, restoring, oldestPermanentAt } = summary;
  return { queue, failing, exhausted, permanent, restoring, oldestPermanentAt: timeOf(oldestPermanentAt) };
}
