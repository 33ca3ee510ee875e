import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { CronLockManager } from './cron-lock.manager.js';
import { LockLayers } from './lock-layers.js';
import { LockStore } from './lock.store.js';

const providers = [CronLockManager, LockLayers, LockStore];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class LocksModule {}
