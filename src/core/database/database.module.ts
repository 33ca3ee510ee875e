import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { NamedLocks } from './connections.js';
import { Database } from './database.js';
import { DatabaseLifecycle } from './database.lifecycle.js';
import { CoreMigrations } from './migrations/core-migrations.js';
import { DatabaseLoad, ReplicaMarkStore, Replicas } from './replicas.js';
import { Transactions } from './transactions/transactions.js';
import { QueryCache } from './typeorm/query-cache.js';
import { UnitOfWork } from './unit-of-work/unit-of-work.js';

const providers = [
  CoreMigrations,
  DatabaseLoad,
  DatabaseLifecycle,
  Database,
  NamedLocks,
  QueryCache,
  Transactions,
  UnitOfWork,
  ReplicaMarkStore,
  Replicas,
];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class DatabaseModule {}
