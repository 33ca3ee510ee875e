import { IsBoolean, IsInt, IsOptional, Matches, Max, Min, NotEquals } from 'class-validator';
import { IsInstant, IsMoney } from '../../shared/index.js';
import { IsCode } from '../code.validator.js';
import { STAND_IN } from './payment.entity.js';

export class PaymentInput {
  @NotEquals(STAND_IN)
  @IsCode()
  provider!: string;

  // MySQL ignores spaces at the end of a key, so they would make two ids one.
  @Matches(/^[!-~]{1,255}$/, { message: '$property must be a string of up to 255 ASCII characters with no spaces' })
  providerId!: string;

  @Max(2 ** 31 - 1)
  @Min(1)
  @IsInt()
  orderId!: number;

  @Matches(/[1-9]/, { message: '$property must be a decimal string above zero' })
  @IsMoney()
  amount!: string;

  /** By default, whether the provider is `cash`. */
  @IsOptional()
  @IsBoolean()
  cash?: boolean;

  /** Defaults to now. Without an offset the tax date would depend on the server's zone. */
  @IsOptional()
  @IsInstant()
  paidAt?: string;
}
