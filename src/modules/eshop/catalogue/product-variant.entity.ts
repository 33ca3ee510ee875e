import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { MONEY_COLUMN } from '../../shared/index.js';

export const MAX_DESCRIPTION_LENGTH = 50_000;
export const STANDARD_VAT_RATE = 21;
export const VAT_RATES: readonly number[] = [STANDARD_VAT_RATE, 12, 0];

/** What sets a variant apart, such as Colour: Green. */
export interface VariantParam {
  name: string;
  value: string;
}

/** What is sold. It carries its own texts, because the feeds that come in and go out describe each variant apart. */
@Entity('eshop_product_variants')
export class ProductVariant {
  @PrimaryGeneratedColumn()
  id!: number;

  @Column('int', { name: 'product_id' })
  productId!: number;

  @Column('varchar')
  sku!: string;

  @Column('varchar')
  name!: string;

  /** In CZK, with VAT. */
  @Column(MONEY_COLUMN)
  price!: string;

  /** In per cent. */
  @Column('tinyint', { name: 'vat_rate', default: STANDARD_VAT_RATE })
  vatRate!: number;

  /** What is on hand, less `held`. Null where the shop does not count it, so it never runs out. */
  @Column('int', { nullable: true })
  stock!: number | null;

  /** The pieces in unpaid orders. */
  @Column('int', { default: 0 })
  held!: number;

  /** It can be ordered when the stock has run out, which takes the stock below zero. */
  @Column('boolean', { default: false })
  backorder!: boolean;

  /** An unpublished variant can be neither ordered nor found in a feed. */
  @Column('boolean', { default: true })
  published!: boolean;

  @Column('mediumtext', { nullable: true })
  description!: string | null;

  @Column('varchar', { nullable: true })
  brand!: string | null;

  /** A path, joined by ` | `. */
  @Column('varchar', { nullable: true })
  category!: string | null;

  @Column('varchar', { nullable: true })
  ean!: string | null;

  @Column('varchar', { nullable: true })
  url!: string | null;

  @Column('varchar', { name: 'image_url', nullable: true })
  imageUrl!: string | null;

  /** Days until dispatch, or a `YYYY-MM-DD` date. */
  @Column('varchar', { name: 'delivery_date', nullable: true })
  deliveryDate!: string | null;

  @Column('simple-json', { nullable: true })
  params!: VariantParam[] | null;
}
