import { Module } from '@nestjs/common';
import { DatabaseModule } from '../database/database.module.js';
import { FailureStore } from './failure.store.js';

const shared = [FailureStore];

@Module({ imports: [DatabaseModule], providers: shared, exports: shared })
export class BatchesModule {}
