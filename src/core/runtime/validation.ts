import type { Type } from '@nestjs/common';
import { getMetadataStorage, type MetadataStorage, validateSync } from 'class-validator';
import type { ValidationError, ValidatorOptions } from 'class-validator';

const MAX_KEY_LENGTH = 191;

/** MySQL ignores trailing spaces in a key and may cut a long one short, so two names could become one row. */
export function assertKey(what: string, key: string, maxLength: number = MAX_KEY_LENGTH): void {
  if (typeof key !== 'string' || key === '' || key.length > maxLength || key.endsWith(' ')) {
    const shown = String(key).slice(0, 60);
    throw new RangeError(`${what} must have 1 to ${maxLength} characters and no trailing space, unlike '${shown}'.`);
  }
  // Each would be stored as the same replacement character.
  if (/\p{Surrogate}/u.test(key)) throw new RangeError(`${what} has half of a surrogate pair: ${JSON.stringify(key)}.`);
}

/** A misspelt option would otherwise be passed over in silence. */
export function assertKnownOptions(what: string, options: object, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null) throw new TypeError(`${what} takes its options as an object.`);
  for (const name in options) {
    if (!known.includes(name)) throw new TypeError(`${what} has no option '${name}'. It takes ${known.join(', ')}.`);
  }
}

export interface Field {
  readonly name: string;
  readonly type: 'string' | 'number' | 'boolean' | 'date' | 'other';
  readonly required: boolean;
  readonly default: unknown;
  readonly choices: (string | number)[] | null;
  readonly min: number | null;
  readonly max: number | null;
}

const TYPE_OF_RULE: Record<string, Field['type']> = {
  isInt: 'number',
  isNumber: 'number',
  isBoolean: 'boolean',
  isDate: 'date',
  isString: 'string',
};
const TYPE_OF_CLASS: Record<string, Field['type']> = {
  Number: 'number',
  Boolean: 'boolean',
  Date: 'date',
  String: 'string',
};

/** The fields of a class, as its class-validator rules and its defaults describe them. */
export function fieldsOf(type: Type<object>): Field[] {
  const storage = getMetadataStorage();
  const byField = storage.groupByPropertyName(storage.getTargetValidationMetadatas(type, '', true, false));
  const initial = new type() as Record<string, object | undefined>;
  return Object.entries(byField).map(([name, rules]) => {
    const argumentOf = (rule: string): unknown => rules.find((it) => it.name === rule && !it.each)?.constraints?.[0];
    const declared =
      initial[name]?.constructor ??
      (Reflect.getMetadata('design:type', type.prototype as object, name) as Type | undefined);
    const byRule = rules.map((rule) => (rule.each ? 'other' : TYPE_OF_RULE[rule.name ?? ''])).find(Boolean);
    const choices = argumentOf('isIn') ?? argumentOf('isEnum');
    return {
      name,
      type: byRule ?? TYPE_OF_CLASS[declared?.name ?? ''] ?? 'other',
      required: initial[name] === undefined && !rules.some((rule) => rule.type === 'conditionalValidation'),
      default: initial[name] ?? null,
      choices: choices ? valuesOf(choices) : null,
      min: (argumentOf('min') as number | undefined) ?? null,
      max: (argumentOf('max') as number | undefined) ?? null,
    };
  });
}

/** A numeric enum also maps its numbers back to its names. */
function valuesOf(choices: object): (string | number)[] {
  const entries = Object.entries(choices) as [string, string | number][];
  return entries.filter(([key]) => Array.isArray(choices) || Number.isNaN(Number(key))).map(([, value]) => value);
}

type RuleFinder = MetadataStorage['getTargetValidationMetadatas'];

const rulesOfClasses = new WeakMap<object, ReturnType<RuleFinder>>();

/**
 * Like `validateSync`, which for every object goes through all the classes of the app that have rules. This one does
 * that once for each class, so that a job does not get slower as the app gets more of them.
 */
export function findProblems(value: object, options: ValidatorOptions): ValidationError[] {
  const storage: { getTargetValidationMetadatas: RuleFinder } = getMetadataStorage();
  const find = storage.getTargetValidationMetadatas;
  const findOnce: RuleFinder = (type, schema, always, isStrict, groups) => {
    // A rule of the host's may validate with options of its own.
    const isUsual = typeof type === 'function' && !schema && !always && !isStrict && !groups;
    const known = isUsual ? rulesOfClasses.get(type) : undefined;
    const rules = known ?? find.call(storage, type, schema, always, isStrict, groups);
    if (isUsual && !known) rulesOfClasses.set(type, rules);
    return rules;
  };
  storage.getTargetValidationMetadatas = findOnce;
  try {
    return validateSync(value, options);
  } finally {
    storage.getTargetValidationMetadatas = find;
  }
}

/** One sentence for each invalid field, with the path to it where it is nested. */
export function describeProblems(errors: readonly ValidationError[], path: string = ''): string[] {
  return errors.flatMap(({ property, constraints = {}, children = [] }) => [
    ...Object.values(constraints).map((message) =>
      message.includes(property) && path === '' ? message : `${path}${property}: ${message}`,
    ),
    ...describeProblems(children, `${path}${property}.`),
  ]);
}
