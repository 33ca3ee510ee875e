import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { Batches } from './batches.js';
import { CronFailureManager } from './cron-failure.manager.js';
import { FailureStore } from './failure.store.js';
import { ItemRows } from './item-rows.js';

const providers = [Batches, CronFailureManager, FailureStore, ItemRows];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class BatchesModule {}
