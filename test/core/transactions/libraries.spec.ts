import { Injectable } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { DataSource } from 'typeorm';
import {
  addTransactionalDataSource,
  deleteDataSourceByName,
  initializeTransactionalContext,
  runInTransaction,
  runOnTransactionCommit,
  runOnTransactionComplete,
  runOnTransactionRollback,
  StorageDriver,
  Transactional,
} from 'typeorm-transactional';
import { type JobRun, JobRunner } from '../../../src/core/index.js';
import { Note } from '../../fixtures/note.entity.js';
import { ClsModule, ClsPluginTransactional, TransactionalAdapterTypeOrm, TransactionHost } from '../../support/cls.js';
import { onCleanup, waitFor } from '../../support/index.js';
import { startSite, undo, Work } from './site.js';
import type { Site } from './site.js';

type Transact = (propagation: string, work: () => Promise<unknown>, isolationLevel?: string) => Promise<unknown>;

let site: Site;

function followsThePropagations(transact: Transact, write: (text: string) => Promise<unknown>) {
  beforeEach(() => site.reset());

  it.each(['REQUIRED', 'NESTED', 'SUPPORTS'])('joins a job with %s', async (propagation) => {
    await site.asJobs(async ({ attempt }) => {
      await transact(propagation, () => write('once').then(() => site.push('once')));
      return attempt > 1;
    });
    expect([await site.notes(), await site.pushed()]).toEqual([['once'], ['once']]);
  });

  it.each(['REQUIRES_NEW', 'NOT_SUPPORTED'])('commits by itself with %s, at any depth', async (propagation) => {
    const apart = (text: string) => transact(propagation, () => write(text).then(() => site.push(text)));
    await site.asJobs(async () => {
      await write('undone');
      await apart('first');
      await transact('REQUIRED', async () => {
        await apart('second');
        await transact('REQUIRED', () => write('undone'));
      });
      await undo();
    });
    const twice = ['first', 'second', 'first', 'second'];
    expect([await site.notes(), await site.pushed()]).toEqual([twice, twice]);
  });

  it("joins a deferred job that a request's transaction has added", async () => {
    const name = site.handlerOf(({ id }) => transact('REQUIRED', () => write('once')).then(() => id !== undefined));
    await site.operate(() => transact('REQUIRED', async () => site.jobs.defer(Work, { name })));
    await site.get(JobRunner).run();
    expect(await site.notes()).toEqual(['once']);
  });

  it('rolls a method that throws back alone', async () => {
    await site.asJobs(async () => {
      await write('before');
      await transact('REQUIRED', () => write('undone').then(undo)).catch(() => {});
      await write('after');
    });
    expect(await site.notes()).toEqual(['before', 'after']);
  });

  it('refuses NEVER, and a stricter isolation level that comes too late', async () => {
    await site.uow.transaction(async () => {
      await write('first');
      await expect((async () => transact('NEVER', () => write('never')))()).rejects.toThrow(
        /NEVER.*outsideTransaction/,
      );
      await expect(transact('REQUIRED', () => write('late'), 'SERIALIZABLE')).rejects.toThrow(/is refused/);
    });
  });

  it("leaves the library's transaction for uow.outsideTransaction and for a transaction of Orloj's", async () => {
    const work = async () => {
      await site.uow.outsideTransaction(() => write('outside'));
      await site.uow.transaction(() => write('undone').then(undo)).catch(() => {});
      await write('own').then(() => site.push('own'));
    };
    await transact('REQUIRED', work);
    await transact('REQUIRED', () => work().then(undo)).catch(() => {});
    await site.uow.transaction(() => transact('REQUIRED', work).then(undo)).catch(() => {});
    expect([await site.notes(), await site.pushed()]).toEqual([['outside', 'own', 'outside', 'outside'], ['own']]);
  });
}

describe('beside @nestjs-cls/transactional', () => {
  const host = () => site.get<any>(TransactionHost);

  beforeAll(async () => {
    const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
    site = await startSite({ imports: [ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ adapter })] })] });
  });

  followsThePropagations(
    (propagation, work, isolationLevel) =>
      host().withTransaction(propagation as any, (isolationLevel ? { isolationLevel } : {}) as any, work),
    (text) => host().tx.insert(Note, { text }),
  );
});

describe('beside typeorm-transactional', () => {
  @Injectable()
  class Registration {
    constructor(dataSource: DataSource) {
      addTransactionalDataSource(dataSource);
    }
  }

  @Injectable()
  class Payments {
    readonly listeners: Promise<unknown>[] = [];

    constructor(private readonly events: EventEmitter2) {}

    @Transactional()
    async pay() {
      await site.write('paid');
      this.events.emit('paid');
    }

    @OnEvent('paid')
    listen() {
      const readThenSave = async () => {
        for (let reads = 0; reads < 3; reads++) await site.dataSource.manager.count(Note);
        await site.dataSource.manager.save(Note, { text: 'heard' });
      };
      this.listeners.push(readThenSave().catch(() => {}));
    }
  }

  beforeAll(async () => {
    initializeTransactionalContext({ storageDriver: StorageDriver.AUTO });
    onCleanup(() => deleteDataSourceByName('default'));
    site = await startSite({ imports: [EventEmitterModule.forRoot()], providers: [Registration, Payments] });
  });

  followsThePropagations(
    (propagation, work, isolationLevel) => runInTransaction(work, { propagation, isolationLevel } as any),
    (text) => site.write(text),
  );

  it("stores what a service's @OnEvent listener writes once, with no change to either", async () => {
    await site.asJobs(
      ...Array.from({ length: 5 }, () => async ({ attempt }: JobRun) => {
        await site.get(Payments).pay();
        return attempt > 1;
      }),
    );
    await Promise.all(site.get(Payments).listeners);
    expect(
      (await site.notes())
        .join(' ')
        .match(/paid|heard/g)!
        .sort(),
    ).toEqual([...Array(5).fill('heard'), ...Array(5).fill('paid')]);
  });

  it("fires a method's hooks when the job's transaction has really ended", async () => {
    const heard: string[] = [];
    await site.asJobs(async ({ attempt }) => {
      await runInTransaction(async () => {
        await site.write('own');
        runOnTransactionCommit(
          () => void site.notes().then((notes) => heard.push(`commit ${attempt}: ${notes.join()}`)),
        );
        runOnTransactionRollback(() => void site.write(`rollback ${attempt}`));
        runOnTransactionComplete((error) => heard.push(`end ${attempt}: ${error?.message}`));
      });
      await site.dataSource.query('DO 1');
      if (attempt === 1) await undo();
    });
    await waitFor(async () => heard.length === 3 && (await site.notes()).length === 2);
    expect(heard).toEqual(['end 1: undo', 'end 2: undefined', expect.stringMatching(/^commit 2: .*own/)]);
    expect((await site.notes()).toSorted((a: any, b: any) => a.localeCompare(b))).toEqual(['own', 'rollback 1']);
  });
});
