import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { SupplierParty } from './party.js';

export const SUPPLIER_ID = 1;

/** The shop, as its next invoice will name it. The table has one row. */
@Entity('payment_supplier')
export class Supplier {
  @PrimaryColumn('tinyint')
  id!: number;

  @Column('simple-json')
  party!: SupplierParty;
}
