import { IsIn, IsObject, IsOptional, IsString, Length, Matches, ValidateBy } from 'class-validator';
import { MayBeLeftOut } from '../../../shared/index.js';
import { VAT_RATES } from '../../catalogue/product-variant.entity.js';
import { MAX_COLUMNS } from '../import-limits.js';
import { isEncoding } from '../readers/read-text.js';
import { MAPPABLE_FIELDS, type MappableField, SOURCE_NAME } from './source-settings.js';

const TARGETS: unknown[] = [...MAPPABLE_FIELDS, 'ignore', null];

function Satisfies<T>(validate: (value: T) => boolean, message: string): PropertyDecorator {
  return ValidateBy({ name: 'satisfies', validator: { validate, defaultMessage: () => message } });
}

/** A setting that is left out stays as it is, and null removes one. The same goes for each of the columns. */
export class SaveSourceInput {
  @Matches(SOURCE_NAME, {
    message: '$property must be up to 32 of a-z, 0-9, _ and -, and none of working, done and failed',
  })
  name!: string;

  @Satisfies(isEncoding, '$property must be an encoding, such as windows-1250 or iso-8859-2')
  @IsString()
  @IsOptional()
  encoding?: string | null;

  @Matches(/^[A-Z]{3}$/, { message: '$property must be a code such as CZK or EUR' })
  @IsString()
  @IsOptional()
  currency?: string | null;

  @Matches(/^(?=.*[1-9])\d{1,6}(\.\d{1,8})?$/, { message: '$property must be a string such as "25.20"' })
  @IsString()
  @IsOptional()
  exchangeRate?: string | null;

  @IsIn(VAT_RATES)
  @IsOptional()
  vatRate?: number | null;

  @IsIn([',', '.'])
  @IsOptional()
  decimalSeparator?: ',' | '.' | null;

  @Length(1, 255)
  @IsString()
  @IsOptional()
  sheet?: string | null;

  @Satisfies<object | null>(
    (columns) => {
      const entries = Object.entries(columns ?? {});
      return (
        entries.length <= MAX_COLUMNS && entries.every(([key, field]) => key.length <= 255 && TARGETS.includes(field))
      );
    },
    `$property must map each heading to ignore, null or one of ${MAPPABLE_FIELDS.join(', ')}`,
  )
  @IsObject()
  @MayBeLeftOut()
  columns?: Record<string, MappableField | 'ignore' | null>;
}
