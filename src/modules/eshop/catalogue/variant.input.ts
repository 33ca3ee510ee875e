import { IsBoolean, IsIn, IsInt, IsOptional, IsString, Matches, Max, MaxLength, Min } from 'class-validator';
import { IsMoney, MayBeLeftOut } from '../../shared/index.js';
import { IsLine } from '../input.validators.js';
import { MAX_DESCRIPTION_LENGTH, VAT_RATES } from './product-variant.entity.js';
import type { VariantInput } from './variant-change.js';

export class SaveVariantInput implements VariantInput {
  @IsLine(255)
  sku!: string;

  @IsLine(500)
  name!: string;

  @IsMoney()
  price!: string;

  @IsLine(255)
  @MayBeLeftOut()
  productCode?: string;

  @IsIn(VAT_RATES)
  @MayBeLeftOut()
  vatRate?: number;

  /** What is on hand, with the pieces that unpaid orders hold. */
  @Max(1_000_000_000)
  @Min(0)
  @IsInt()
  @IsOptional()
  stock?: number | null;

  @IsBoolean()
  @MayBeLeftOut()
  backorder?: boolean;

  @IsBoolean()
  @MayBeLeftOut()
  published?: boolean;

  @MaxLength(MAX_DESCRIPTION_LENGTH)
  @IsString()
  @IsOptional()
  description?: string | null;

  @IsLine(255)
  @IsOptional()
  brand?: string | null;

  @IsLine(1000)
  @IsOptional()
  category?: string | null;

  @Matches(/^\d{8,14}$/, { message: '$property must be a string of 8 to 14 digits' })
  @IsOptional()
  ean?: string | null;

  @IsLine(2000)
  @IsOptional()
  url?: string | null;

  @IsLine(2000)
  @IsOptional()
  imageUrl?: string | null;
}
