import { BadRequestException } from '@nestjs/common';
import { plainToInstance } from 'class-transformer';
import { validateSync } from 'class-validator';
import { describeProblems, type Field, fieldsOf } from '../runtime/validation.js';
import type { Task } from './task.js';

const BOOLEANS: Record<string, boolean> = { true: true, false: false, 1: true, 0: false };

/** Unknown names are refused, because a mistyped `?day=` would let a clean-up run with its default. */
export function parseParams(
  { params: type }: Pick<Task, 'params'>,
  given: Record<string, unknown>,
): object | undefined {
  if (!type) return undefined;
  const types = new Map(fieldsOf(type).map((field) => [field.name, field.type]));
  const typed = Object.entries(given).map(([name, value]) => [name, fromText(value, types.get(name))]);
  const params = plainToInstance(type, Object.fromEntries(typed) as object);
  const errors = validateSync(params, { whitelist: true, forbidNonWhitelisted: true, forbidUnknownValues: false });
  if (errors.length === 0) return params;
  const message = `Invalid parameters: ${describeProblems(errors).join('; ')}.`;
  throw new BadRequestException({ status: 'error', message });
}

// class-transformer's own conversion reads 'false' as true and '' as 0.
function fromText(value: unknown, type: Field['type'] | undefined): unknown {
  if (typeof value !== 'string') return value;
  if (type === 'number') return value.trim() === '' ? NaN : Number(value);
  if (type === 'boolean') return BOOLEANS[value.toLowerCase()] ?? value;
  return type === 'date' ? new Date(value) : value;
}
