import { Global, Module } from '@nestjs/common';
import { CronLockManager } from './cron-lock.manager.js';
import { LockLayers, LockStore } from './lock.store.js';

const providers = [CronLockManager, LockLayers, LockStore];

@Global()
@Module({ providers, exports: providers })
export class LocksModule {}
