import { IsBoolean, IsEmail, IsOptional, Matches, ValidateIf } from 'class-validator';
import { IsText, MayBeLeftOut } from '../../shared/index.js';

/** One side of an invoice, copied onto it at issue so that later edits leave it alone. */
export interface Party {
  name: string;
  /** May have several lines. */
  address: string;
  /** IČO */
  companyId?: string | null;
  /** DIČ */
  vatId?: string | null;
  bankAccount?: string | null;
}

export interface Customer extends Party {
  email: string;
}

export interface SupplierParty extends Party {
  /** The public register that it is in, and its place there. */
  registerEntry?: string;
  /** True unless it says otherwise. A VAT id does not tell: some who charge no VAT have one. */
  vatPayer?: boolean;
  /** Why its lines at 0 % carry no VAT. */
  zeroRateNote?: string | null;
}

export function chargesVat({ vatPayer }: SupplierParty): boolean {
  return vatPayer !== false;
}

const VAT_ID = /^[A-Z]{2}[0-9A-Z+*]{2,12}$/;
const VAT_ID_RULE = { message: '$property must be a country code and a number with no spaces, such as CZ12345678' };

class PartyInput {
  @IsText(255)
  name!: string;

  @IsText(500)
  address!: string;
}

export class CustomerInput extends PartyInput implements Customer {
  @IsEmail()
  email!: string;

  @IsOptional()
  @IsText(20)
  companyId?: string;

  @IsOptional()
  @Matches(VAT_ID, VAT_ID_RULE)
  vatId?: string;
}

export class SupplierInput extends PartyInput implements SupplierParty {
  @IsText(20)
  companyId!: string;

  @IsText(255)
  registerEntry!: string;

  @MayBeLeftOut()
  @IsBoolean()
  vatPayer?: boolean;

  @ValidateIf((supplier: SupplierInput) => chargesVat(supplier) || !!supplier.vatId)
  @Matches(VAT_ID, {
    message: `${VAT_ID_RULE.message}. A supplier who is not registered for VAT sends vatPayer: false`,
  })
  vatId?: string;

  @IsOptional()
  @IsText(255)
  zeroRateNote?: string;

  @IsOptional()
  @IsText(50)
  bankAccount?: string;
}
