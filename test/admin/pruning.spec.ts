import { Clock, JobQueueGroup, JobRunner, Notifications } from '../../src/core/index.js';
import { SendMail, startShop } from './shop.js';
import type { Shop } from './shop.js';

const LEFT = `SELECT (SELECT COUNT(*) FROM orloj_cron_runs WHERE task = 'shop/purge') AS runs,
  (SELECT COUNT(*) FROM orloj_cron_locks) AS locks,
  (SELECT COUNT(*) FROM orloj_queue_samples WHERE type = 'old') AS samples,
  (SELECT COUNT(*) FROM orloj_admin_audit) AS audit,
  (SELECT GROUP_CONCAT(type ORDER BY id) FROM orloj_notifications) AS notifications,
  (SELECT GROUP_CONCAT(DAY(root_time) ORDER BY id) FROM orloj_job_roots) AS roots`;

async function left({ database }: Shop) {
  const [row] = await database.query(LEFT);
  return Object.values(row!).join(' ');
}

/** Leaves something of each kind, and then stops. */
async function usedShop() {
  const shop = await startShop();
  await shop.act('tasks/run', { task: 'shop/purge' });
  for (const type of ['READ', 'UNREAD']) await shop.get(Notifications).send({ type, message: '' });
  await shop.act('notifications/1/read');
  await shop.close();
  await shop.database.query("INSERT INTO orloj_queue_samples (type, minute) VALUES ('old', UTC_TIMESTAMP())");
  await shop.database.query(
    `INSERT INTO orloj_job_roots (signature, root_time)
     VALUES ('rates', '2030-01-02'), ('rates', '2030-01-03'), ('rates', '2030-01-01')`,
  );
  expect(await left(shop)).toBe('1 1 1 2 READ,UNREAD 2,3,1');
  return shop;
}

/** Like a crontab's command, it is gone before any timer fires. Its clock is half past an hour, some days on. */
async function briefly({ database }: Shop, days: number, work: (shop: Shop) => PromiseLike<unknown>) {
  const shop = await startShop({ database });
  shop.get(Clock).advance(halfPast + days * 86_400_000 - Date.now());
  await work(shop);
  await shop.close();
  return shop;
}

const halfPast = new Date().setUTCMinutes(30);
const runTask = (shop: Shop) => shop.cron('shop/sync').expect(200);

it('prunes each table by its own age after a run, in one process of the hour', async () => {
  const shop = await usedShop();
  await briefly(shop, 7, runTask);
  expect(await left(shop)).toBe('1 0 1 2 READ,UNREAD 3');
  await briefly(shop, 31, runTask);
  expect(await left(shop)).toBe('0 0 0 2 UNREAD 3');

  await shop.database.query("UPDATE orloj_admin_audit SET created_at = '2000-01-01'");
  await briefly(shop, 31, runTask);
  expect(await left(shop)).toBe('0 0 0 2 UNREAD 3');
});

it('prunes after jobs too, and goes on past a table that fails', async () => {
  const shop = await usedShop();
  await shop.database.query(
    "CREATE TRIGGER kept BEFORE DELETE ON orloj_cron_runs FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'No.'",
  );
  const { logs } = await briefly(shop, 401, async ({ get }) => {
    await get(JobQueueGroup).push(SendMail, { to: 'a@example.com' });
    await get(JobRunner).run();
  });
  expect(await left(shop)).toBe('1 0 0 0 UNREAD 3');
  expect(logs).toContainEqual(expect.stringMatching(/^error .*Pruning the run history failed: No\./));
});
