const TIME_TO_UNWIND = 1000;

export class TimeoutError extends Error {
  override readonly name = 'TimeoutError';
}

/** The right of one run to go on, which a timeout, a lost lock or a person can take away. */
export class Revocation {
  reason?: Error;
  /** Set when revoked work has not stopped in the moment that it is given. It resolves when that work has ended. */
  overstay?: Promise<void>;
  private controller?: AbortController;
  private stopReason?: Error;
  private joint?: Revocation;
  /** The time that does not count against a timeout. */
  private excused?: { milliseconds: number; waits: number; since: number };
  private timer?: NodeJS.Timeout;
  private onRevoked?: (reason: Error) => void;
  private onHalted?: (reason: unknown) => void;

  /** One that is revoked as soon as any of these is. */
  static ofAny(members: readonly Revocation[]): Revocation {
    const joint = new Revocation();
    for (const member of members) {
      member.joint = joint;
      if (member.reason) joint.revoke(member.reason);
    }
    return joint;
  }

  /** Made on first use, because most jobs never ask for it and it is costly to make. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.stopReason) this.controller.abort(this.stopReason);
    return this.controller.signal;
  }

  /** Whether the work was asked to stop and had taken the signal, so that it may have ended early. */
  get mayHaveStopped(): boolean {
    return this.controller?.signal.aborted ?? false;
  }

  /** Aborts the signal, and leaves the right to finish. */
  askToStop(reason: Error): void {
    this.stopReason ??= reason;
    this.controller?.abort(reason);
  }

  revoke(reason: Error): void {
    if (this.reason) return;
    this.reason = reason;
    this.askToStop(reason);
    this.onRevoked?.(reason);
    this.joint?.revoke(reason);
  }

  /** Stops the timeout's clock while the work waits for its turn at something. */
  excusing<T>(wait: Promise<T>): Promise<T> {
    const excused = (this.excused ??= { milliseconds: 0, waits: 0, since: 0 });
    if (excused.waits++ === 0) excused.since = performance.now();
    return wait.finally(() => {
      if (--excused.waits === 0) excused.milliseconds += performance.now() - excused.since;
    });
  }

  /** Ends the supervised work with this reason at once. It is for work that is known to have nothing under way. */
  halt(reason: unknown): void {
    this.onHalted?.(reason);
  }

  throwIfRevoked(): void {
    if (this.reason) throw this.reason;
  }

  /** Answers the work's result. Once revoked, it gives the work a moment to unwind and then throws the reason. */
  supervise<T>(work: () => T | Promise<T>, timeout: number | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      this.throwIfRevoked();
      const end = (): void => {
        this.onRevoked = this.onHalted = undefined;
        clearTimeout(this.timer);
      };
      const fail = (error: unknown): void => (end(), reject(this.reason ?? (error as Error)));
      const succeed = (result: T): void => (this.reason ? fail(this.reason) : (end(), resolve(result)));
      const giveMoment = (reason: Error): void => {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => {
          this.overstay = running;
          fail(reason);
        }, TIME_TO_UNWIND);
      };
      // Named first, because V8 would put them among the old objects if they were assigned as they are made.
      this.onHalted = fail;
      this.onRevoked = giveMoment;
      if (timeout) this.timer = setTimeout(() => this.timeOut(timeout), timeout);
      let running: Promise<void> | undefined;
      try {
        running = Promise.resolve(work()).then(succeed, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  private timeOut(timeout: number): void {
    const { excused = { milliseconds: 0, waits: 0, since: 0 } } = this;
    const now = performance.now();
    const owed = excused.milliseconds + (excused.waits > 0 ? now - excused.since : 0);
    [excused.milliseconds, excused.since] = [0, now];
    if (owed >= 1) this.timer = setTimeout(() => this.timeOut(timeout), owed);
    else this.revoke(new TimeoutError(`Timed out after ${timeout} ms.`));
  }
}
