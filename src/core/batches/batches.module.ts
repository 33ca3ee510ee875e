import { Global, Module } from '@nestjs/common';
import { Batches } from './batches.js';
import { CronFailureManager } from './cron-failure.manager.js';
import { FailureStore } from './failure.store.js';

const providers = [Batches, CronFailureManager, FailureStore];

@Global()
@Module({ providers, exports: providers })
export class BatchesModule {}
