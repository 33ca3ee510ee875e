import { Injectable } from '@nestjs/common';
import type { Sql } from '../database/sql.js';
import { FollowUpStore } from './follow-up.store.js';
import { Groups } from './groups/groups.js';
import { Lines } from './holds/lines.js';
import { MOST_IDS, OWNER } from './job-table.js';
import { JobTypeStore } from './job-type.store.js';
import { JobStore } from './job.store.js';
import { LINK, LinkStore } from './link.store.js';
import { JobConnections } from './job-connections.js';
import { StepStore } from './steps/step.store.js';

/** Does what changed jobs have left to do: moves their lines on, drops their links, and counts them in their groups. */
@Injectable()
export class FollowUps {
  constructor(
    private readonly store: FollowUpStore,
    private readonly jobs: JobStore,
    private readonly links: LinkStore,
    private readonly steps: StepStore,
    private readonly types: JobTypeStore,
    private readonly lines: Lines,
    private readonly groups: Groups,
    private readonly connections: JobConnections,
  ) {}

  /** Any worker does this for any type, since it takes no handler. */
  async doAll(type: string): Promise<void> {
    const doSome = async (transaction: Sql): Promise<boolean> => {
      await this.types.lock(type, transaction);
      return this.doSome(type, transaction);
    };
    while (await this.connections.forClaims.transaction(doSome));
  }

  /** The caller must have the type's turn. Answers whether more may be waiting. */
  async doSome(type: string, transaction: Sql): Promise<boolean> {
    const followUps = await this.store.findOldest(type, transaction);
    const ids = [...new Set(followUps.flatMap(({ jobId }) => jobId ?? []))];
    const [lines, owners] = await Promise.all([
      this.links.findLines(ids, transaction),
      this.jobs.findOwners(ids, transaction),
      this.store.delete(followUps, transaction),
    ]);
    const done = ids.filter((id) => owners.get(id) === OWNER.done);
    const gone = ids.filter((id) => !owners.has(id));
    const [, , , busy] = await Promise.all([
      this.links.deleteFrom(LINK.keyLine, done, transaction),
      this.steps.wipeSecretsOf(done, transaction),
      this.jobs.deleteRowsOf(gone, transaction),
      this.lines.moveOn(type, lines, transaction),
    ]);
    await this.store.noteLinesOf(type, busy, transaction);
    await this.groups.count(followUps, transaction);
    return followUps.length - busy.length > MOST_IDS / 2;
  }
}
