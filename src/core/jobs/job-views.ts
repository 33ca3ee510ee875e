import { Injectable } from '@nestjs/common';
import { publicView } from '../runtime/public-view.js';
import type { StoredJob } from './job-store.js';
import { JobRegistry } from './job.registry.js';

export type JobView = Omit<StoredJob, 'payload'> & { readonly params: unknown };

/** Shows a job without the parameters that its class marks `@Exclude`. */
@Injectable()
export class JobViews {
  constructor(private readonly registry: JobRegistry) {}

  /** The parameters are null where they cannot be read, or where no class here says which of them are secret. */
  of({ payload, ...job }: StoredJob): JobView {
    try {
      return { ...job, params: publicView(this.registry.get(job.type).instantiate(payload)) };
    } catch {
      return { ...job, params: null };
    }
  }
}
