import { Exclude, Type } from 'class-transformer';
import { IsDate, IsOptional, IsString } from 'class-validator';
import { Job } from '../../../src/core/index.js';

export class Text {
  @IsString() text!: string;
}

@Job('write')
export class Write extends Text {
  @IsOptional() @IsDate() @Type(() => Date) at?: Date;
  @IsOptional() @IsString() @Exclude() secret?: string;
}
@Job('other')
export class Other extends Text {}
@Job('loose', { transaction: false, attempts: 2, backoff: '10s' })
export class Loose extends Text {}
@Job('brief', { timeout: 1000 })
export class Brief extends Text {}
@Job('unique', { dedupe: true })
export class Unique extends Text {}
@Job('keyed', { concurrency: { limit: 1, key: ({ text }: Keyed) => text[0]! } })
export class Keyed extends Text {}
@Job('metered', { rateLimit: { max: 3, per: '1h' } })
export class Metered extends Text {}
@Job('foreign')
export class Foreign extends Text {}

/** `Foreign` has no handler. */
export const HANDLED = [Write, Other, Loose, Brief, Unique, Keyed, Metered];
