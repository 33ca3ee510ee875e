import type { DataSource } from 'typeorm';
import { messageOf } from '../../runtime/errors.js';
import type { Transactions } from '../transactions/transactions.js';

const PROBE = 'SELECT CONNECTION_ID() AS id';

type Way = (dataSource: DataSource) => Promise<unknown>;

const WAYS: Record<string, Way> = {
  'dataSource.query': (dataSource) => dataSource.query(PROBE),
  'a new entity manager': (dataSource) => dataSource.createEntityManager().query(PROBE),
  'a query builder': (dataSource) =>
    dataSource.createQueryBuilder().select('CONNECTION_ID()', 'id').fromDummy().cache(false).getRawMany(),
  'a query runner': (dataSource) => {
    const runner = dataSource.createQueryRunner();
    return runner.query(PROBE).finally(() => runner.release());
  },
};

/** Stops the start if a way into TypeORM misses Orloj's transaction, as a new release or another patch could cause. */
export async function checkSeam(dataSource: DataSource, transactions: Transactions): Promise<void> {
  await transactions.run(
    async ({ sql }) => {
      const expected = await sql.selectValue<number>(PROBE);
      for (const [name, way] of Object.entries(WAYS)) {
        const found = await way(dataSource).then((rows) => Object.values((rows as object[])[0] ?? {})[0], messageOf);
        if (Number(found) === expected) continue;
        throw new Error(
          `OrlojModule: ${name} does not join Orloj's transactions, so a job's writes could be doubled. Either this ` +
            `release of TypeORM is not supported, or something else has replaced its query runners. It answered: ${found}`,
        );
      }
    },
    // This is none of the host's work, so its subscribers are not told.
    { onBegin: undefined },
  );
}
