import { Injectable } from '@nestjs/common';
import { currentOperation } from '../support/operation.js';
import { DatabaseLifecycle } from './database.lifecycle.js';
import { Database } from './database.js';
import { ReplicaMarkStore } from './replica-mark.store.js';
import { ReplicaWatch } from './replica-watch.js';
import { replicaOptionsOf, steerReplication } from './typeorm/driver.js';

/** The read replicas of the data source, if it has any. */
@Injectable()
export class Replicas {
  private readonly watches: ReplicaWatch[];

  constructor({ dataSource }: Database, marks: ReplicaMarkStore, lifecycle: DatabaseLifecycle) {
    this.watches = replicaOptionsOf(dataSource).map((options) => new ReplicaWatch(options, marks));
    steerReplication(dataSource, mayReadReplica);
    for (const watch of this.watches) lifecycle.beforeClose(() => watch.close());
  }

  async isAnyLagging(): Promise<boolean> {
    return (await Promise.all(this.watches.map((watch) => watch.isLagging()))).includes(true);
  }
}

/** Work that changes things must see the latest: a job can start before a replica has the commit that pushed it. */
function mayReadReplica(): boolean {
  const operation = currentOperation.get();
  return !operation || operation.origin.method === 'GET' || operation.origin.method === 'HEAD';
}
