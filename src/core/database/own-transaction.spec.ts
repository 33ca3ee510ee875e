import type { Connection } from 'mysql2';
import { createDatabase, onCleanup, type TestDatabase, waitFor } from '../../../test/support/index.js';
import { inTransaction, sideBySide } from './own-transaction.js';
import { type Sql, sqlOn } from './sql.js';
import { connect, cut } from './wire.js';

let database: TestDatabase;
let connection: Connection;

function open(): Connection {
  const opened = connect({ uri: database.url });
  onCleanup(() => cut(opened));
  return opened;
}
const add = (sql: Sql, id: number) => sql.execute(`INSERT INTO marks VALUES (${id})`);
const marks = async () => (await database.query('SELECT id FROM marks ORDER BY id')).map(({ id }) => id);

beforeAll(async () => {
  database = await createDatabase();
  await database.query('CREATE TABLE marks (id INT PRIMARY KEY)');
});
beforeEach(async () => {
  await database.query('DELETE FROM marks');
  await sqlOn((connection = open())).execute('DO 0');
});

it('does not start the work on a connection that turns out to be dead', async () => {
  let hasStarted = false;
  cut(connection);
  await expect(inTransaction(connection, async () => (hasStarted = true))).rejects.toMatchObject({ fatal: true });
  expect(hasStarted).toBe(false);
});

describe.each([
  ['pipelined', true],
  ['not pipelined', false],
])("a transaction of the core's own, %s,", (_name, isPipelined) => {
  const run = <T>(work: (sql: Sql) => Promise<T>) => inTransaction(connection, work, isPipelined);

  it('runs statements in the order of their issue, and gives each its own answer', async () => {
    const count = (sql: Sql) => sql.selectValue('SELECT COUNT(*) FROM marks');
    const long = (sql: Sql) => sql.selectValue<string>("SELECT REPEAT('ů', 200000)").then((text) => text?.length);
    const errno = ({ errno }: any) => errno;
    const answers = await run((sql) =>
      Promise.all([count(sql), add(sql, 1), long(sql), add(sql, 1).catch(errno), add(sql, 2), count(sql)]),
    );
    expect(answers).toEqual([0, 1, 200_000, 1062, 1, 2]);
    await add(sqlOn(connection), 3);
    expect(await marks()).toEqual([1, 2, 3]);
  });

  it('commits none of the statements that were issued behind a deadlock, even if the work goes on', async () => {
    const rival = sqlOn(open());
    await rival.execute('START TRANSACTION');
    // The server spares the transaction that has written more.
    await rival.execute('INSERT INTO marks VALUES (1), (11), (12), (13), (14)');
    const doomed = run(async (sql) => {
      await add(sql, 2);
      await Promise.allSettled([add(sql, 1), add(sql, 30), add(rival, 2)]);
    });
    await expect(doomed).rejects.toThrow('Deadlock');
    await rival.execute('ROLLBACK');
    await add(sqlOn(connection), 4);
    expect(await marks()).toEqual([4]);
  });

  it('refuses the work that goes on beside a part which has failed', async () => {
    const errors: string[] = [];
    const work = (sql: Sql) =>
      sideBySide([3, 2, 1], async (id) => {
        await add(sql, id);
        if (id === 1) throw new Error('undo');
        await waitFor(() => errors.includes('ended'));
        await add(sql, 10 * id).catch(({ message }) => errors.push(message));
      });
    await run(work).catch(() => errors.push('ended'));
    await waitFor(() => errors.length === 3);
    expect([errors, await marks()]).toEqual([['ended', 'undo', 'undo'], []]);
  });

  it('fails every statement under way when the connection is lost', async () => {
    let answers: PromiseSettledResult<unknown>[] = [];
    const lost = run(async (sql) => {
      await add(sql, 1);
      const answering = Promise.allSettled([sql.execute('DO SLEEP(1)'), add(sql, 2), add(sql, 3)]);
      cut(connection);
      answers = await answering;
    });
    await expect(lost).rejects.toMatchObject({ fatal: true });
    expect([answers.map(({ status }) => status), await marks()]).toEqual([['rejected', 'rejected', 'rejected'], []]);
  });
});
