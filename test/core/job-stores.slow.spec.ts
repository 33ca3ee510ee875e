import { startRedis } from '../support/redis.js';
import { testStoreContract } from './jobs/store-contract.js';

describe('the contract of a job store, on Redis', () =>
  testStoreContract('redis', async () => ({ orloj: { jobs: { redisUrl: (await startRedis()).url } } })));
