import { Injectable } from '@nestjs/common';
import { literal, type Sql } from '../../database/sql.js';
import { isInLine } from '../follow-up.store.js';
import { inPieces, OWNER } from '../job-table.js';
import { type JobKeys, JobStore } from '../job.store.js';
import { LINK, type Link, LinkStore } from '../link.store.js';

export interface LinedJob extends Pick<JobKeys, 'key' | 'orderKey'> {
  readonly id: number;
}

interface Head {
  readonly id: number;
  readonly owner: number;
}

/**
 * The jobs of a type that share a `key`, or an `inOrder` key, stand in a line. Only its head, the oldest job that has
 * not ended, may start, and only while no other runs. An abandoned job stays the head of an `inOrder` line.
 * Whatever changes a line needs the type's turn.
 */
@Injectable()
export class Lines {
  constructor(
    private readonly store: JobStore,
    private readonly links: LinkStore,
  ) {}

  /** For each of the jobs that must wait, the job that it waits for. */
  async findBlockers(type: string, jobs: readonly LinedJob[], sql: Sql): Promise<Map<number, number>> {
    const blockers = new Map<number, number>();
    if (!jobs.some(isInLine)) return blockers;
    const [heads, allRunning]: [Map<string, { id: number }>, JobKeys[]] = await Promise.all([
      this.findHeads(type, jobs.flatMap(linesOf), sql),
      this.store.findRunning(type, sql),
    ]);
    // A push that commits late can put an older job before the one that runs.
    for (const running of allRunning) {
      for (const line of linesOf(running)) heads.set(nameOf(line), running);
    }
    for (const job of jobs) {
      const head = linesOf(job)
        .map((line) => heads.get(nameOf(line)))
        .find((it) => it && it.id !== job.id);
      if (head) blockers.set(job.id, head.id);
    }
    return blockers;
  }

  /** Makes the heads of the lines ready. Answers those that an open transaction has locked, to be tried again. */
  async moveOn(type: string, lines: readonly Link[], transaction: Sql): Promise<number[]> {
    const heads = [...(await this.findHeads(type, lines, transaction)).values()];
    const held = heads.filter(({ owner }) => owner === OWNER.inLine).map(({ id }) => id);
    const released = await this.store.release([...new Set(held)], transaction);
    return held.filter((id) => !released.has(id));
  }

  private async findHeads(type: string, lines: readonly Link[], sql: Sql): Promise<Map<string, Head>> {
    const heads = new Map<string, Head>();
    for (const piece of inPieces([...new Map(lines.map((line) => [nameOf(line), line])).values()])) {
      const queries = piece.map(({ kind, name }, index) => {
        // A replaced job keeps its link to a line that it has left.
        const stands = kind === LINK.keyLine ? `job.owner <> ${OWNER.abandoned}` : `job.order_key = ${literal(name)}`;
        return `(SELECT ${index} AS line, job.id, job.owner ${this.links.jobsNamed(kind, name)} AND ${stands}
          AND job.type = ${literal(type)} AND job.owner NOT IN (${OWNER.done}, ${OWNER.cancelled})
          ORDER BY link.job_id LIMIT 1)`;
      });
      for (const head of await sql.select<Head & { line: number }>(queries.join(' UNION ALL '))) {
        heads.set(nameOf(piece[head.line] as Link), head);
      }
    }
    return heads;
  }
}

function linesOf({ key, orderKey }: LinedJob): Link[] {
  const lines: Link[] = orderKey === null ? [] : [{ kind: LINK.orderLine, name: orderKey }];
  return key === null ? lines : [...lines, { kind: LINK.keyLine, name: key }];
}

function nameOf({ kind, name }: Link): string {
  return `${kind} ${name}`;
}
