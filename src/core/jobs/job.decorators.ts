import type { Type } from '@nestjs/common';
import { MethodMark } from '../runtime/method-mark.js';
import type { JobRun } from './job-run.js';
import { JOB_TYPE, type JobOptions, JobType } from './job-type.js';

export const HANDLES = new MethodMark<JobType>('@Handles');

/** Fits only a method that takes these parameters. With its descriptor optional, `applyDecorators` accepts it. */
export type HandlerDecorator<Params> = <Handler extends (params: Params, run: JobRun<never>) => unknown>(
  prototype: object,
  key: string | symbol,
  descriptor?: TypedPropertyDescriptor<Handler>,
) => void;

/** Declares a job type. The class's fields, with their class-validator decorators, are its parameters. */
export function Job<Params extends object = never>(name: string, options: JobOptions<Params> = {}): ClassDecorator {
  return (target) => {
    const type = new JobType(name, target as unknown as Type<object>, options as JobOptions<object>);
    Reflect.defineMetadata(JOB_TYPE, type, target);
  };
}

/** Makes a provider's method the handler of a job type. It is called with the parameters and a `JobRun`. */
export function Handles<Params extends object>(job: Type<Params>): HandlerDecorator<Params> {
  return HANDLES.decorator(JobType.of(job));
}
