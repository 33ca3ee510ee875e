import { Logger } from '@nestjs/common';
import { inCleanContext } from './clean-context.js';
import { messageOf } from './errors.js';

/** Calls a step on a timer, never twice at once. A step that keeps failing the same way is logged once. */
export class Repeater {
  private readonly logger = new Logger('Orloj');
  private running?: Promise<void>;
  private lastFailure?: string;
  readonly timer: NodeJS.Timeout;

  constructor(
    private readonly what: string,
    interval: number,
    private readonly step: () => Promise<unknown>,
  ) {
    this.timer = inCleanContext(() => setInterval(() => this.stepNow(), interval)).unref();
  }

  stepNow(): void {
    this.running ??= inCleanContext(() => this.attempt()).finally(() => (this.running = undefined));
  }

  async finishStep(): Promise<void> {
    await this.running;
  }

  stop(): Promise<void> {
    clearInterval(this.timer);
    return this.finishStep();
  }

  private async attempt(): Promise<void> {
    try {
      await this.step();
      this.lastFailure = undefined;
    } catch (error) {
      const failure = messageOf(error);
      if (failure !== this.lastFailure) this.logger.error(`${this.what} failed and will be tried again: ${failure}`);
      this.lastFailure = failure;
    }
  }
}
