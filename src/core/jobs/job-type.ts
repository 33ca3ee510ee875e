import type { Type } from '@nestjs/common';
import { plainToInstance } from 'class-transformer';
import { getMetadataStorage } from 'class-validator';
import { createHash } from 'node:crypto';
import {
  type Duration,
  MAX_FAILURES,
  RETRY_LADDER,
  toMilliseconds,
  toTimeout,
  waitAfter,
} from '../runtime/duration.js';
import { messageOf } from '../runtime/errors.js';
import { MethodMark } from '../runtime/method-mark.js';
import { assertKnownOptions, describeProblems, findProblems } from '../runtime/validation.js';
import type { JobRun } from './job.js';

const JOB_TYPE = Symbol('JOB_TYPE');

export const MAX_PAYLOAD_BYTES = 1024 * 1024;

export const DEFAULT_KEEP = toMilliseconds('7d');
const OPTIONS = 'keep tags dedupe inOrder attempts backoff timeout transaction concurrency rateLimit store'.split(' ');

/** Gives a job's key. The jobs for which it gives none have none. */
type KeyOf<Params> = (params: Params) => string | number | null | undefined;

export interface JobOptions<Params extends object> {
  /** How long a job that is done stays in the history. False deletes it at once. Default: `'7d'`. */
  readonly keep?: Duration | false;
  /** What `jobs.search` finds its jobs by, such as `order:4711`. */
  readonly tags?: (params: Params) => readonly string[];
  /** The jobs of one key run one at a time, in the order of their pushes, through retries. */
  readonly inOrder?: KeyOf<Params>;
  /** Identical waiting jobs run once, and never beside an identical running one. */
  readonly dedupe?: boolean;
  /** Default: 5. */
  readonly attempts?: number;
  /** The waits before each retry. The last one repeats. Default: 1 min, 5 min, 30 min, 2 h, 24 h. */
  readonly backoff?: Duration | readonly Duration[];
  readonly timeout?: Duration;
  /** Whether the handler runs in a transaction that also finishes the job. Default: true. */
  readonly transaction?: boolean;
  /** How many may run at once on all workers together: overall, or for each key. */
  readonly concurrency?: number | { readonly limit: number; readonly key: (params: Params) => string | number };
  /** How many may start in any one period, on all workers together: overall, or for each key. */
  readonly rateLimit?: { readonly max: number; readonly per: Duration; readonly key?: KeyOf<Params> };
  /** Where its ready jobs wait. Redis repeats database effects after some crashes: see docs/guides/scaling.md. Default: `'mysql'`. */
  readonly store?: 'mysql' | 'redis';
}

export class InvalidJobError extends Error {
  override readonly name = 'InvalidJobError';
}

/** What `@Job` declared, checked. */
export class JobType {
  readonly store: 'mysql' | 'redis';
  readonly keep: number | false;
  readonly tags: JobOptions<object>['tags'];
  readonly inOrder: KeyOf<object> | undefined;
  readonly dedupe: boolean;
  readonly attempts: number;
  readonly timeout: number | undefined;
  readonly transaction: boolean;
  readonly concurrency: { readonly limit: number; readonly key?: (params: object) => string | number } | undefined;
  readonly rateLimit: { readonly max: number; readonly per: number; readonly key?: KeyOf<object> } | undefined;
  private readonly ladder: readonly number[];
  private hasRules?: boolean;

  static of(job: Type<object>): JobType {
    const type = typeof job === 'function' ? (Reflect.getOwnMetadata(JOB_TYPE, job) as JobType | undefined) : undefined;
    if (type) return type;
    const name = typeof job === 'function' ? job.name : JSON.stringify(job);
    throw new InvalidJobError(`${name} is not a job type. Give a class that is decorated with @Job('name').`);
  }

  constructor(
    readonly name: string,
    readonly paramsClass: Type<object>,
    options: JobOptions<object>,
  ) {
    const { dedupe = false, attempts = MAX_FAILURES, transaction = true, tags, inOrder } = options;
    const { backoff = RETRY_LADDER, timeout, concurrency, rateLimit, store = 'mysql' } = options;
    const { keep = store === 'mysql' && DEFAULT_KEEP } = options;
    try {
      if (!/^[\w./-]{1,100}$/.test(name)) throw new Error('the name takes up to 100 letters, digits and . / _ -');
      assertKnownOptions('It', options, OPTIONS);
      if (rateLimit) assertKnownOptions('rateLimit', rateLimit, ['max', 'per', 'key']);
      if (typeof concurrency === 'object') assertKnownOptions('concurrency', concurrency, ['limit', 'key']);
      this.store = store;
      this.keep = keep === false ? keep : toMilliseconds(keep);
      this.tags = tags;
      this.inOrder = inOrder;
      this.dedupe = dedupe;
      this.transaction = transaction;
      this.attempts = attempts;
      this.ladder = [backoff].flat().map(toMilliseconds);
      this.timeout = timeout === undefined ? undefined : toTimeout(timeout);
      this.concurrency = typeof concurrency === 'number' ? { limit: concurrency } : concurrency;
      this.rateLimit = rateLimit && { ...rateLimit, per: toMilliseconds(rateLimit.per) };
      const counts = { attempts, concurrency: this.concurrency?.limit ?? 1, 'rateLimit.max': rateLimit?.max ?? 1 };
      for (const [option, count] of Object.entries(counts)) {
        if (!Number.isInteger(count) || count < 1) throw new Error(`${option} must be a whole number from 1.`);
      }
      const readers = { tags, inOrder, 'concurrency.key': this.concurrency?.key, 'rateLimit.key': rateLimit?.key };
      for (const [option, reader] of Object.entries(readers)) {
        if (reader !== undefined && typeof reader !== 'function') throw new Error(`${option} must be a function.`);
      }
      if (Number(this.keep) > toMilliseconds('100y')) throw new Error('keep is over 100 years.');
      if (dedupe && inOrder) throw new Error('dedupe would let a job skip its place in an inOrder line. Use one.');
      this.checkStore();
    } catch (error) {
      throw new Error(`@Job('${name}'): ${messageOf(error)}`, { cause: error });
    }
  }

  /** Whether a claim depends on what the other workers are running. */
  get isLimited(): boolean {
    return this.dedupe || !!this.concurrency || !!this.rateLimit || !!this.inOrder;
  }

  /** Whether its limits go by a key, which can also rest. */
  get hasGates(): boolean {
    return !!(this.rateLimit?.key ?? this.concurrency?.key);
  }

  /** Up to a fifth longer than the ladder says, so that jobs which failed together do not come back together. */
  retryDelay(failures: number): number {
    return waitAfter(failures, this.ladder) * (1 + Math.random() / 5);
  }

  serialize(params: object): string {
    if (typeof params !== 'object' || params === null) throw this.invalid('its parameters must be an object');
    let payload: string;
    try {
      payload = JSON.stringify(params, this.dedupe ? sortKeys : undefined);
    } catch (error) {
      throw this.invalid(`its parameters are not JSON (${messageOf(error)})`);
    }
    const bytes = Buffer.byteLength(payload);
    if (bytes <= MAX_PAYLOAD_BYTES) return payload;
    throw this.invalid(`its parameters take ${bytes} bytes, and the limit is 1 MB. Store the data, and pass its id`);
  }

  /** A push is checked on the stored form, so that it refuses what the handler would not get back. */
  parse(payload: string, unknownFields: 'refuse' | 'keep'): object {
    const params = this.instantiate(payload);
    this.hasRules ??= getMetadataStorage().getTargetValidationMetadatas(this.paramsClass, '', true, false).length > 0;
    if (!this.hasRules && (payload === '{}' || unknownFields === 'keep')) return params;
    const strict = unknownFields === 'refuse';
    const errors = findProblems(params, {
      whitelist: strict,
      forbidNonWhitelisted: strict,
      forbidUnknownValues: false,
    });
    if (errors.length > 0) throw this.invalid(describeProblems(errors).join('; '));
    return params;
  }

  instantiate(payload: string): object {
    if (payload === '{}') return new this.paramsClass();
    try {
      // `@Exclude` keeps a field from being shown, not from being stored.
      return plainToInstance(this.paramsClass, JSON.parse(payload) as object, { ignoreDecorators: true });
    } catch (error) {
      throw this.invalid(`its stored parameters cannot be read (${messageOf(error)})`);
    }
  }

  private checkStore(): void {
    if (this.store === 'mysql') return;
    if (this.store !== 'redis') throw new Error("store must be 'mysql' or 'redis'.");
    const { dedupe, rateLimit, tags, inOrder, keep, concurrency } = this;
    const features = {
      dedupe,
      rateLimit,
      tags,
      inOrder,
      'history to keep': keep,
      'concurrency per key': concurrency?.key,
    };
    const [lacking] = Object.entries(features).find(([, isUsed]) => isUsed) ?? [];
    if (lacking) throw new Error(`the Redis store has no ${lacking}. Leave that out, or keep this type in MySQL.`);
  }

  private invalid(problem: string): InvalidJobError {
    return new InvalidJobError(`Invalid job ${this.name}: ${problem}.`);
  }
}

export function fingerprint(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

const LARGEST_CHUNK = 500;

export const HANDLES = new MethodMark<{ readonly type: JobType; readonly chunk?: number }>('@Handles');

/** Fits only a method that takes these parameters. With its descriptor optional, `applyDecorators` accepts it. */
export type HandlerDecorator<Params> = <Handler extends (params: Params, run: JobRun<never>) => unknown>(
  prototype: object,
  key: string | symbol,
  descriptor?: TypedPropertyDescriptor<Handler>,
) => void;

/** Gives the functions among the options the class's type for their parameters. */
export type JobDecorator<Params> = ClassDecorator & ((target: Type<Params>) => void);

/** Declares a job type. The class's fields, with their class-validator decorators, are its parameters. */
export function Job<Params extends object = never>(
  name: string,
  options: JobOptions<Params> = {},
): JobDecorator<Params> {
  return (target: object) => {
    const type = new JobType(name, target as unknown as Type<object>, options as JobOptions<object>);
    Reflect.defineMetadata(JOB_TYPE, type, target);
  };
}

/** Makes a provider's method the handler of a job type. It is called with the parameters and a `JobRun`. */
export function Handles<Params extends object>(job: Type<Params>): HandlerDecorator<Params>;
/** With `chunk`, it is called with the parameters of up to so many jobs, which share one transaction. */
export function Handles<Params extends object>(
  job: Type<Params>,
  options: { readonly chunk: number },
): HandlerDecorator<Params[]>;
export function Handles(job: Type<object>, options: { readonly chunk?: number } = {}): HandlerDecorator<never> {
  const [type, { chunk }] = [JobType.of(job), options];
  const what = `@Handles(${job.name})`;
  assertKnownOptions(what, options, ['chunk']);
  if (chunk !== undefined && (!Number.isInteger(chunk) || chunk < 1 || chunk > LARGEST_CHUNK)) {
    throw new RangeError(`${what}: chunk must be a whole number from 1 to ${LARGEST_CHUNK}.`);
  }
  if (chunk && type.store === 'redis')
    throw new Error(`${what}: the Redis store has no chunks. Keep this type in MySQL.`);
  return HANDLES.decorator({ type, chunk });
}
