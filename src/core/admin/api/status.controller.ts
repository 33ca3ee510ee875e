import { Header, Query, Req } from '@nestjs/common';
import { IsOptional, IsString } from 'class-validator';
import { Registry } from 'prom-client';
import { actorOf, type HttpRequest } from '../../http/request.js';
import { AuditStore } from '../../maintenance/audit.store.js';
import { Metrics } from '../../maintenance/metrics.js';
import { OverviewBoard } from '../../maintenance/overview.board.js';
import { QueueBoard } from '../../maintenance/queue.board.js';
import { Settings } from '../../options.js';
import { AdminController } from '../admin-controller.decorator.js';
import { READER } from '../admin.guard.js';
import type { AuditEntry, Me, Overview, Page, WorkerView } from '../api.types.js';
import { OpenApi } from '../openapi/open-api.js';
import { cursorOf, pageOf, PageQuery } from './paging.js';
import { Look } from './route.decorators.js';

class AuditQuery extends PageQuery {
  @IsString()
  @IsOptional()
  readonly actor?: string;
}

@AdminController('')
export class StatusController {
  constructor(
    private readonly overviews: OverviewBoard,
    private readonly queues: QueueBoard,
    private readonly auditStore: AuditStore,
    private readonly prometheus: Metrics,
    private readonly openApi: OpenApi,
    private readonly settings: Settings,
  ) {}

  @Look('me', 'Me', 'Who is signed in, and whether they may act')
  me(@Req() request: HttpRequest): Me {
    const actor = actorOf(request);
    return { actor, mayAct: actor !== READER, signIn: this.settings.admin?.guard ? 'guard' : 'token' };
  }

  @Look('overview', 'Overview', 'Is anything wrong?')
  overview(): Promise<Overview> {
    return this.overviews.get();
  }

  @Look('workers', 'WorkerView[]', 'The processes that run jobs')
  workers(): Promise<WorkerView[]> {
    return this.queues.workers();
  }

  @Look('audit', 'Page<AuditEntry>', 'Who took which action, newest first')
  async audit(@Query() query: AuditQuery): Promise<Page<AuditEntry>> {
    const entries = await this.auditStore.list({ actor: query.actor, before: cursorOf(query) }, query.limit + 1);
    const views = entries.map((entry) => ({ ...entry, at: entry.at.toISOString() }));
    return pageOf(views, query.limit, ({ id }) => id);
  }

  @Look('metrics', 'text', 'Metrics for Prometheus')
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  metrics(): Promise<string> {
    return this.prometheus.render();
  }

  @Look('openapi.json', 'object', 'This document')
  document(): object {
    return this.openApi.document();
  }
}
