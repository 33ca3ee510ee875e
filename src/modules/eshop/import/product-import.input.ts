import { Type } from 'class-transformer';
import { IsIn, IsInt, IsOptional, IsString, Max, Min } from 'class-validator';
import { PageQuery } from '../../shared/index.js';
import { PROBLEM_KINDS, type ProblemKind } from './import-problem.entity.js';
import { DEFAULT_SOURCE } from './source/source-settings.js';

export class ProblemQuery extends PageQuery {
  @IsIn(PROBLEM_KINDS)
  @IsOptional()
  kind?: ProblemKind;
}

export class UploadQuery {
  @IsString()
  source: string = DEFAULT_SOURCE;
}

export class DryRunQuery extends UploadQuery {
  /** How many changes to show, and how many problems. */
  @Type(() => Number)
  @Max(10_000)
  @Min(1)
  @IsInt()
  limit: number = 100;
}
