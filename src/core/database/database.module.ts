import { Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { RuntimeModule } from '../runtime/runtime.module.js';
import { NamedLocks } from './connections.js';
import { Database } from './database.js';
import { DatabaseLifecycle } from './database.lifecycle.js';
import { CoreMigrations } from './migrations/core-migrations.js';
import { DatabaseLoad, ReplicaMarkStore, Replicas } from './replicas.js';
import { Transactions } from './transactions/transactions.js';
import { QueryCache } from './typeorm/query-cache.js';

const shared = [CoreMigrations, Database, DatabaseLifecycle, DatabaseLoad, NamedLocks, Transactions];

@Module({
  imports: [DiscoveryModule, RuntimeModule],
  providers: [...shared, QueryCache, ReplicaMarkStore, Replicas],
  exports: shared,
})
export class DatabaseModule {}
