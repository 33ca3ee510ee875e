import { Injectable } from '@nestjs/common';
import { EntityManager } from 'typeorm';
import type { ProductVariant, VariantParam } from './product-variant.entity.js';

export type NewVariant = Omit<ProductVariant, 'id'>;

export interface ListedVariant extends ProductVariant {
  productCode: string;
  /** An older variant has the same URL. */
  sharesUrl: boolean;
}

type Row<T> = Omit<T, 'params' | 'published' | 'backorder' | 'sharesUrl'> & {
  params: string | null;
  published: number;
  backorder: number;
  sharesUrl?: unknown;
};

const COLUMNS: Record<keyof NewVariant, string> = {
  productId: 'product_id',
  sku: 'sku',
  name: 'name',
  price: 'price',
  vatRate: 'vat_rate',
  stock: 'stock',
  held: 'held',
  backorder: 'backorder',
  published: 'published',
  description: 'description',
  brand: 'brand',
  category: 'category',
  ean: 'ean',
  url: 'url',
  imageUrl: 'image_url',
  deliveryDate: 'delivery_date',
  params: 'params',
};
const FIELDS = Object.keys(COLUMNS) as (keyof NewVariant)[];
const NAMES = Object.values(COLUMNS);
const SELECTION = ['v.id', ...FIELDS.map((field) => `v.${COLUMNS[field]} AS ${field}`)].join(', ');

/** Plain SQL, because an import and a feed pass the whole catalogue through here. */
@Injectable()
export class ProductVariantStore {
  constructor(private readonly manager: EntityManager) {}

  /** Everything that changes stock locks through here, in the order of the SKU index, so none deadlocks another. */
  async lockBySku(skus: string[]): Promise<Map<string, ProductVariant>> {
    if (skus.length === 0) return new Map();
    const rows = await this.manager.query<Row<ProductVariant>[]>(
      `SELECT ${SELECTION} FROM eshop_product_variants v FORCE INDEX (by_sku) WHERE v.sku IN (?) ORDER BY v.sku FOR UPDATE`,
      [skus],
    );
    return new Map(rows.map((row) => [row.sku, fromRow(row)]));
  }

  async insert(variants: NewVariant[]): Promise<void> {
    if (variants.length === 0) return;
    await this.manager.query(`INSERT INTO eshop_product_variants (${NAMES.join()}) VALUES ?`, [variants.map(toRow)]);
  }

  /** The variants must be locked. This is an upsert only because that writes them all in one statement. */
  async update(variants: ProductVariant[]): Promise<void> {
    if (variants.length === 0) return;
    await this.manager.query(
      `INSERT INTO eshop_product_variants (id, ${NAMES.join()}) VALUES ?
       ON DUPLICATE KEY UPDATE ${NAMES.map((name) => `${name} = VALUES(${name})`).join()}`,
      [variants.map((variant) => [variant.id, ...toRow(variant)])],
    );
  }

  async listPublished(afterId: number, limit: number): Promise<ListedVariant[]> {
    // The index holds 300 characters of a URL. Past them the search would be a scan, and Heureka takes no such URL.
    const rows = await this.manager.query<Row<ListedVariant>[]>(
      `SELECT ${SELECTION}, p.code AS productCode,
         IF(CHAR_LENGTH(v.url) <= 300,
           (SELECT 1 FROM eshop_product_variants o FORCE INDEX (by_url) WHERE o.url = v.url AND o.id < v.id LIMIT 1),
           NULL) AS sharesUrl
       FROM eshop_product_variants v FORCE INDEX (PRIMARY) STRAIGHT_JOIN eshop_products p ON p.id = v.product_id
       WHERE v.id > ? AND v.published ORDER BY v.id LIMIT ?`,
      [afterId, limit],
    );
    return rows.map((row) => ({ ...fromRow(row), productCode: row.productCode, sharesUrl: row.sharesUrl !== null }));
  }
}

function toRow(variant: NewVariant): unknown[] {
  return FIELDS.map((field) =>
    field === 'params' ? variant.params && JSON.stringify(variant.params) : variant[field],
  );
}

function fromRow(row: Row<ProductVariant>): ProductVariant {
  const params = row.params === null ? null : (JSON.parse(row.params) as VariantParam[]);
  return { ...row, params, published: row.published !== 0, backorder: row.backorder !== 0 };
}
