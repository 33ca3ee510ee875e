import { Logger } from '@nestjs/common';
import { messageOf } from './errors.js';
import { inCleanContext } from './scope.js';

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

  /** Resolves after a step that began later than this call. */
  async stepAfresh(): Promise<void> {
    await this.finishStep();
    this.stepNow();
    await this.finishStep();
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

/** A sleep that can be cut short. A wake-up that comes before the sleep is not lost. */
export class Sleeper {
  private isWoken = false;
  private resume?: () => void;

  async sleep(milliseconds: number): Promise<void> {
    if (!this.isWoken) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => (timer = setTimeout((this.resume = resolve), Math.max(0, milliseconds))));
      clearTimeout(timer);
    }
    this.isWoken = false;
    this.resume = undefined;
  }

  wake(): void {
    this.isWoken = true;
    this.resume?.();
  }
}

/** Waits for a promise to settle either way, but no longer than the given milliseconds. */
export function settlesWithin(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds, false);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** Answers the way to stop listening. Node's `addAbortListener` gives that under a symbol which Jest 29 hides. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) queueMicrotask(listener);
  else signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}
