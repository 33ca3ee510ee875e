import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { MONEY_COLUMN } from '../../shared/index.js';

export const MAX_DESCRIPTION_LENGTH = 50_000;
export const STANDARD_VAT_RATE = 21;
export const VAT_RATES: readonly number[] = [STANDARD_VAT_RATE, 12, 0];
/** The `deliveryDate` of what cannot be had, as Zboží.cz writes it. */
export const UNAVAILABLE = '-1';

/** What sets a variant apart, such as Colour: Green. */
export interface VariantParam {
  name: string;
  value: string;
}

/** A lower price, between two instants in ISO form. Either may be open. */
export interface Sale {
  price: string;
  from: string | null;
  until: string | null;
}

/** One of Heureka's carriers, with its prices for this variant. */
export interface Delivery {
  carrier: string;
  price: string;
  /** With cash on delivery. */
  codPrice?: string;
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

  /** In CZK, with VAT, outside a sale. */
  @Column(MONEY_COLUMN)
  price!: string;

  @Column('simple-json', { nullable: true })
  sale!: Sale | null;

  /** In per cent. */
  @Column('tinyint', { name: 'vat_rate', default: STANDARD_VAT_RATE })
  vatRate!: number;

  /** What is on hand, less `held`. Null where the shop does not count it, so it never runs out. */
  @Column('int', { nullable: true })
  stock!: number | null;

  /** The pieces in unpaid orders. */
  @Column('int', { default: 0 })
  held!: number;

  /** Its stock is counted only because a file has called it sold out. */
  @Column('boolean', { name: 'uncounted_when_back', default: false, select: false })
  uncountedWhenBack!: boolean;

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

  @Column('simple-json', { name: 'more_images', nullable: true })
  moreImages!: string[] | null;

  /** Days until dispatch, a `YYYY-MM-DD` date, or `UNAVAILABLE`. */
  @Column('varchar', { name: 'delivery_date', nullable: true })
  deliveryDate!: string | null;

  /** Null where the shop's usual ones apply. */
  @Column('simple-json', { nullable: true })
  deliveries!: Delivery[] | null;

  /** Null for new goods. Otherwise a word such as `used` or `refurbished`. */
  @Column('varchar', { name: 'item_condition', nullable: true })
  condition!: string | null;

  /** The most that the shop pays Heureka for a click. */
  @Column({ ...MONEY_COLUMN, name: 'heureka_cpc', nullable: true })
  heurekaCpc!: string | null;

  @Column('simple-json', { nullable: true })
  params!: VariantParam[] | null;
}
