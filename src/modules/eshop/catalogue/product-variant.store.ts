import { Injectable } from '@nestjs/common';
import { EntityManager } from 'typeorm';
import type { ProductVariant } from './product-variant.entity.js';

export type NewVariant = Omit<ProductVariant, 'id'>;

export interface ListedVariant extends ProductVariant {
  productCode: string;
  /** An older variant has the same URL. */
  sharesUrl: boolean;
  /** Of its product's first uploaded image that is ready to be served. */
  imageDigest: string | null;
}

type Sibling = Pick<ProductVariant, 'sku' | 'params'>;
type Row = Record<string, unknown>;

const COLUMNS: Record<keyof NewVariant, string> = {
  productId: 'product_id',
  sku: 'sku',
  name: 'name',
  price: 'price',
  sale: 'sale',
  vatRate: 'vat_rate',
  stock: 'stock',
  held: 'held',
  uncountedWhenBack: 'uncounted_when_back',
  backorder: 'backorder',
  published: 'published',
  description: 'description',
  brand: 'brand',
  category: 'category',
  ean: 'ean',
  url: 'url',
  imageUrl: 'image_url',
  moreImages: 'more_images',
  deliveryDate: 'delivery_date',
  deliveries: 'deliveries',
  condition: 'item_condition',
  heurekaCpc: 'heureka_cpc',
  params: 'params',
};
const FIELDS = Object.keys(COLUMNS) as (keyof NewVariant)[];
const JSON_FIELDS = new Set<string>(['sale', 'moreImages', 'deliveries', 'params']);
const BOOLEAN_FIELDS = ['uncountedWhenBack', 'backorder', 'published', 'sharesUrl'];
const NAMES = Object.values(COLUMNS);
const SELECTION = ['v.id', ...FIELDS.map((field) => `v.${COLUMNS[field]} AS \`${field}\``)].join(', ');

/** Plain SQL, because an import and a feed pass the whole catalogue through here. */
@Injectable()
export class ProductVariantStore {
  constructor(private readonly manager: EntityManager) {}

  /** Everything that changes stock locks through here, in the order of the SKU index, so none deadlocks another. */
  lockBySku(skus: string[]): Promise<Map<string, ProductVariant>> {
    return this.findBySku(skus, 'FOR UPDATE');
  }

  async findBySku(skus: string[], lock: 'FOR UPDATE' | '' = ''): Promise<Map<string, ProductVariant>> {
    if (skus.length === 0) return new Map();
    const variants = await this.select<ProductVariant>(
      `SELECT ${SELECTION} FROM eshop_product_variants v FORCE INDEX (by_sku) WHERE v.sku IN (?) ORDER BY v.sku ${lock}`,
      [skus],
    );
    return new Map(variants.map((variant) => [variant.sku, variant]));
  }

  /** The variants of each product, by its code. */
  async listByProduct(codes: string[]): Promise<Map<string, Sibling[]>> {
    const byCode = new Map(codes.map((code): [string, Sibling[]] => [code, []]));
    if (codes.length === 0) return byCode;
    const variants = await this.select<Sibling & { code: string }>(
      `SELECT p.code, v.sku, v.params FROM eshop_products p FORCE INDEX (by_code)
       STRAIGHT_JOIN eshop_product_variants v ON v.product_id = p.id WHERE p.code IN (?)`,
      [[...byCode.keys()]],
    );
    for (const variant of variants) byCode.get(variant.code)?.push(variant);
    return byCode;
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

  listPublished(afterId: number, limit: number): Promise<ListedVariant[]> {
    // The index holds 300 characters of a URL. Past them the search would be a scan, and Heureka takes no such URL.
    return this.select<ListedVariant>(
      `SELECT ${SELECTION}, p.code AS productCode,
         IF(CHAR_LENGTH(v.url) <= 300,
           (SELECT 1 FROM eshop_product_variants o FORCE INDEX (by_url) WHERE o.url = v.url AND o.id < v.id LIMIT 1),
           NULL) AS sharesUrl,
         IF(v.image_url IS NULL,
           (SELECT i.digest FROM eshop_product_images i FORCE INDEX (by_content)
            WHERE i.product_id = v.product_id AND i.has_variants ORDER BY i.id LIMIT 1),
           NULL) AS imageDigest
       FROM eshop_product_variants v FORCE INDEX (PRIMARY) STRAIGHT_JOIN eshop_products p ON p.id = v.product_id
       WHERE v.id > ? AND v.published ORDER BY v.id LIMIT ?`,
      [afterId, limit],
    );
  }

  private async select<T>(sql: string, values: unknown[]): Promise<T[]> {
    const rows = await this.manager.query<Row[]>(sql, values);
    return rows.map((row) => fromRow(row) as T);
  }
}

function toRow(variant: NewVariant): unknown[] {
  return FIELDS.map((field) =>
    JSON_FIELDS.has(field) && variant[field] ? JSON.stringify(variant[field]) : variant[field],
  );
}

function fromRow(stored: Row): Row {
  const row = { ...stored };
  for (const field of JSON_FIELDS) if (row[field]) row[field] = JSON.parse(row[field] as string);
  for (const field of BOOLEAN_FIELDS) if (field in row) row[field] = Boolean(Number(row[field]));
  return row;
}
