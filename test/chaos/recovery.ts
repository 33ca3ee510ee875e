import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { OWNER } from '../../src/core/jobs/job.store.js';
import type { Breaches } from './checks.js';
import type { Cluster } from './cluster.js';
import { post } from './load.js';

const RECOVERY_TIME = 90_000;

/** Once the faults are over, everything must come back with nobody's help. Then each instance is asked to stop. */
export async function checkRecovery(cluster: Cluster): Promise<Breaches> {
  const since = new Date();
  const deadline = performance.now() + RECOVERY_TIME;
  const signs: Record<string, () => Promise<unknown>> = {
    'the queue drains': async () => (await cluster.count(`orloj_jobs WHERE owner <> ${OWNER.abandoned}`)) === 0,
    'the schedule ticks': () => cluster.count("ticks WHERE task = 'shop/pulse' AND scheduled_for > ?", [since]),
    'three workers beat': async () => (await cluster.count('orloj_job_workers WHERE heartbeat_at > ?', [since])) >= 3,
  };
  const { redis } = cluster;
  if (redis) signs['Redis drains'] = () => holdsNoJob(redis.url);
  for (const instance of cluster.instances) signs[`${instance.name} takes a lock`] = () => post(instance, '/till');

  const missing: string[] = [];
  for (const [sign, shows] of Object.entries(signs)) if (!(await comesTrue(shows, deadline))) missing.push(sign);
  const stopped = await Promise.all(cluster.instances.map((instance) => instance.retire('SIGTERM')));
  return {
    'signs of recovery missing': missing,
    'jobs left over or abandoned': await cluster.query(
      'SELECT id, type, owner, claims, failures, crashes, error FROM orloj_jobs',
    ),
    'instances that crashed': cluster.instances.flatMap(({ crashes }) => crashes),
    'instances that did not stop cleanly': cluster.instances.filter((_, at) => !stopped[at]).map(({ name }) => name),
  };
}

async function holdsNoJob(redisUrl: string): Promise<boolean> {
  const client = new Redis(redisUrl);
  return (await client.keys('*:ping:job-*').finally(() => client.disconnect())).length === 0;
}

export async function comesTrue(condition: () => unknown, deadline: number): Promise<boolean> {
  while (!(await condition())) {
    if (performance.now() > deadline) return false;
    await sleep(200);
  }
  return true;
}
