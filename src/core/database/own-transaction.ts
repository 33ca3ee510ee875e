import type { Connection } from 'mysql2';
import { type Lender, send, Sql } from './sql.js';
import { endsTransaction } from './sql-errors.js';
import { cut, sendAhead } from './wire.js';

/** More would gain little, and each may hold a megabyte. */
const MOST_SIDE_BY_SIDE = 32;

/** Does work for each item, so that in a pipelined transaction the statements of several share their round trips. */
export async function sideBySide<Item>(items: Iterable<Item>, work: (item: Item) => Promise<unknown>): Promise<void> {
  const left = [...items];
  while (left.length > 0) await Promise.all(left.splice(0, MOST_SIDE_BY_SIDE).map(work));
}

/**
 * A transaction of the core's own. Statements that the work issues side by side run in that order. With `isPipelined`
 * they also travel together, which is only for a connection that the host never gets.
 */
export async function inTransaction<T>(
  connection: Connection,
  work: (sql: Sql) => Promise<T>,
  isPipelined: boolean = false,
): Promise<T> {
  const issue: Lender = (use) => (isPipelined ? sendAhead(connection, () => use(connection)) : use(connection));
  const say = (statement: string): Promise<unknown> => issue(() => send(connection, statement));
  let ending: { readonly reason: unknown } | undefined;
  const end = (reason: unknown): unknown => (ending ??= { reason });

  // A statement that is on its way as a deadlock ends the transaction would otherwise commit by itself.
  let answers: Promise<unknown> = isPipelined ? say('SET autocommit = 0').catch(end) : Promise.resolve();
  if (!isPipelined) await say('START TRANSACTION');
  const lend: Lender = (use) => {
    const run = async (): ReturnType<Lender> => {
      if (ending) throw ending.reason;
      return issue(use);
    };
    const answer = isPipelined ? run() : answers.then(run);
    answers = Promise.all([answers, answer.catch((error: unknown) => endsTransaction(error) && end(error))]);
    return answer;
  };
  const restore = (): Promise<unknown> | false => isPipelined && say('SET autocommit = 1').catch(() => cut(connection));

  try {
    const result = await work(new Sql(lend));
    await answers;
    if (ending) throw ending.reason;
    end(new Error('The transaction has ended, so nothing more can run in it.'));
    await Promise.all([say('COMMIT'), restore()]);
    return result;
  } catch (error) {
    end(error);
    await answers;
    await say('ROLLBACK').then(restore, () => connection.destroy());
    throw error;
  }
}
