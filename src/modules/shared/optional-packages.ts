import { Injectable, ServiceUnavailableException, type Type } from '@nestjs/common';
import { JobQueueGroup } from '../../core/index.js';
import { StandingAlarms } from './standing-alarms.service.js';

export class MissingPackageError extends ServiceUnavailableException {
  constructor(
    purpose: string,
    readonly packages: string,
    cause?: unknown,
  ) {
    super(`${purpose} need an optional package. Run \`npm install ${packages}\`, and restart.`, { cause });
  }
}

/** Loads what npm does not install with Orloj. `purpose` is a plural, such as "Images". */
export async function loadOptional<T>(purpose: string, packages: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code?.endsWith('MODULE_NOT_FOUND');
    throw isMissing ? new MissingPackageError(purpose, packages, error) : error;
  }
}

/** Keeps a job waiting while its package is missing. Failures would use up its attempts, and abandon it. */
@Injectable()
export class PackageWaiter {
  constructor(
    private readonly jobs: JobQueueGroup,
    private readonly alarms: StandingAlarms,
  ) {}

  /** Does the job's work, or pushes the job again for later. The work must load its package before any effect. */
  async runOrPostpone<P extends object>(job: Type<P>, params: P, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof MissingPackageError)) throw error;
      await this.jobs.push(job, params, { delay: '10m' });
      const [name] = error.packages.toUpperCase().split('@');
      await this.alarms.raise(`${name}_MISSING`, `${error.message} Their jobs wait until then.`);
    }
  }
}
