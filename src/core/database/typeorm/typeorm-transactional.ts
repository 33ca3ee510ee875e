import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import type { DataSource } from 'typeorm';
import { messageOf } from '../../runtime/errors.js';
import { afterEndOf, currentFrame } from '../transactions/surroundings.js';
import { neverInTransaction } from '../transactions/transaction.errors.js';
import type { Transactions } from '../transactions/transactions.js';
import { wrap } from './driver.js';

const NAME_KEY = '@transactional/data-source';
const HOOKS_KEY = '@transactional/hook';

/** The package's async storage. */
interface Context {
  get(key: string): unknown;
  set(key: string, value: unknown): void;
  run<T>(work: () => T): T;
}

/** The function in which the package chooses what one call of a transactional method does. */
type Choice = () => Promise<unknown>;

const byManagerKey = new Map<unknown, Transactions>();
const fitted = new WeakSet<Context>();

/**
 * Fits in with typeorm-transactional, if the data source is registered there. Its transactions join Orloj's as any
 * others do. What needs help is their commit hooks, and the propagations that ask to stay apart.
 */
export async function fitTypeormTransactional(dataSource: DataSource, transactions: Transactions): Promise<void> {
  const connectionName = (dataSource as unknown as Record<string, string | undefined>)[NAME_KEY];
  if (connectionName === undefined) return;
  try {
    const { Propagation, runInTransaction } = await import('typeorm-transactional');
    const { getTransactionalContext } = await import('typeorm-transactional/dist/common/index.js');
    const context = getTransactionalContext() as Context;
    const key = `${NAME_KEY}/${connectionName}`;
    byManagerKey.set(key, transactions);
    transactions.exits.push((work) =>
      context.get(key) ? context.run(() => (context.set(key, null), work())) : work(),
    );
    if (!fitted.has(context)) followCalls(context, Propagation);
    fitted.add(context);

    const apart = { connectionName, propagation: Propagation.NOT_SUPPORTED };
    const hasJoined = await transactions.run(() => runInTransaction(async () => !!transactions.current, apart));
    if (hasJoined) throw new Error('its propagations cannot be told apart');
  } catch (cause) {
    const needs = 'It needs release 0.5, and initializeTransactionalContext() before the app is created';
    throw new Error(`OrlojModule cannot fit in with typeorm-transactional. ${needs}: ${messageOf(cause)}`, { cause });
  }
}

function followCalls(context: Context, propagations: Record<string, string>): void {
  const inspect = inspectorOf(context, propagations);
  let starting: Transactions | undefined;
  wrap(context, 'run', (run, [work]) => {
    if (!currentFrame.get() || !String(work).includes('.MANDATORY')) return run(work);
    const { transactions, propagation } = inspect(work as Choice);
    if (propagation === 'NEVER' && transactions?.current) return Promise.reject(neverInTransaction());
    starting = transactions;
    try {
      return propagation && transactions ? transactions.hide(() => run(work)) : run(work);
    } finally {
      starting = undefined;
    }
  });
  wrap(context, 'set', (set, [key, value]) => {
    if (key === HOOKS_KEY && starting) holdHooks(value as EventEmitter, starting);
    return set(key, value);
  });
}

/**
 * The package tells nobody a call's propagation, and its decorators were applied long before Orloj started. But its
 * choice can be tried with no effect: it compares the propagation with each member of an enum, MANDATORY first, and at
 * a match with that one and no transaction it only rejects. So each guess stands in for MANDATORY in turn.
 */
function inspectorOf(
  context: Context,
  propagations: Record<string, string>,
): (choice: Choice) => { transactions?: Transactions; propagation?: string } {
  let trial: { guess: string; isRight: boolean; key?: unknown } | undefined;
  for (const [member, value] of Object.entries(propagations)) {
    const get = (): string | undefined => {
      if (!trial) return value;
      trial.isRight = member === 'MANDATORY';
      return trial.isRight ? trial.guess : undefined;
    };
    Object.defineProperty(propagations, member, { get, enumerable: true });
  }
  wrap(context, 'get', (get, [key]) => (trial ? void (trial.key = key) : get(key)));

  return (choice) => {
    let key: unknown;
    const propagation = ['REQUIRES_NEW', 'NOT_SUPPORTED', 'NEVER'].find((guess) => {
      const tried: typeof trial = (trial = { guess, isRight: false });
      choice().catch(() => {});
      [trial, key] = [undefined, tried.key];
      return tried.isRight;
    });
    return { transactions: byManagerKey.get(key), propagation };
  };
}

/** The package fires its hooks when its own transaction ends, which inside Orloj's is only a savepoint. */
function holdHooks(hooks: EventEmitter, transactions: Transactions): void {
  const transaction = transactions.current;
  if (!transaction) return;
  const { level } = transaction;
  const emit = hooks.emit.bind(hooks);
  hooks.removeAllListeners = () => hooks;
  hooks.emit = (event: string, error?: unknown) => {
    const fire = AsyncResource.bind((outcome: string, ...cause: unknown[]) =>
      afterEndOf(transaction, () => [emit(outcome, ...cause), emit('end', cause[0])]),
    );
    if (event === 'rollback') fire(event, error);
    if (event !== 'commit') return true;
    transaction.addHook({ level, committed: () => fire('commit'), undone: (cause) => fire('rollback', cause) });
    return true;
  };
}
