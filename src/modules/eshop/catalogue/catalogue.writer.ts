import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { type ProductVariant, STANDARD_VAT_RATE } from './product-variant.entity.js';
import { type NewVariant, ProductVariantStore } from './product-variant.store.js';
import type { Product } from './product.entity.js';
import { ProductStore } from './product.store.js';
import { StockStore } from './stock.store.js';

/** A field that is undefined stays as it is. */
export interface VariantInput extends Partial<Omit<NewVariant, 'productId' | 'held'>> {
  sku: string;
  name: string;
  price: string;
  /** What is on hand, with the pieces that unpaid orders hold. */
  stock?: number | null;
  productCode?: string;
  productName?: string;
}

export interface WriteCounts {
  created: number;
  updated: number;
  unchanged: number;
}

const DEFAULTS: Omit<NewVariant, 'productId' | 'sku' | 'name' | 'price'> = {
  vatRate: STANDARD_VAT_RATE,
  stock: null,
  held: 0,
  backorder: false,
  published: true,
  description: null,
  brand: null,
  category: null,
  ean: null,
  url: null,
  imageUrl: null,
  deliveryDate: null,
  params: null,
};

/** Adds and changes variants. It has no way to remove one, so no file can empty the catalogue. */
@Injectable()
export class CatalogueWriter {
  constructor(
    private readonly products: ProductStore,
    private readonly variants: ProductVariantStore,
    private readonly stock: StockStore,
  ) {}

  /**
   * Call it in a transaction, with no SKU twice. It writes only the variants that differ. Stock that was counted a while
   * ago needs `countedAt`, or the pieces that were sold since then would come back.
   */
  async write(inputs: VariantInput[], countedAt?: Date): Promise<WriteCounts> {
    await this.products.lockCatalogue();
    const existing = await this.variants.lockBySku(inputs.map(({ sku }) => sku));
    const products = await this.products.ensure(productNames(inputs, existing));
    const counted = inputs.flatMap(({ sku, stock }) => (typeof stock === 'number' && existing.get(sku)?.id) || []);
    const sold = countedAt && (await this.stock.soldAfter(countedAt, counted));
    const created: NewVariant[] = [];
    const updated: ProductVariant[] = [];
    const names = new Map<Product, string>();

    for (const { productCode, productName, ...given } of inputs) {
      const current = existing.get(given.sku);
      const code = productCode ?? given.sku;
      const productId = current && !productCode ? current.productId : products.get(code)!.id;
      if (productCode && productName) names.set(products.get(code)!, productName);
      const changes = { ...withoutUndefined(given), productId };
      if (current && typeof changes.stock === 'number') changes.stock -= current.held + (sold?.get(current.id) ?? 0);
      if (!current) created.push({ ...DEFAULTS, ...changes });
      else if (!isDeepStrictEqual(current, { ...current, ...changes })) updated.push({ ...current, ...changes });
    }

    await this.variants.insert(created);
    await this.variants.update(updated);
    await this.products.rename(
      [...names].flatMap(([product, name]) => (product.name === name ? [] : { ...product, name })),
    );
    return {
      created: created.length,
      updated: updated.length,
      unchanged: inputs.length - created.length - updated.length,
    };
  }
}

/** A new variant that names no product becomes one of its own. A known one stays where it is. */
function productNames(inputs: VariantInput[], existing: Map<string, ProductVariant>): Map<string, string> {
  return new Map(
    inputs
      .filter(({ sku, productCode }) => productCode || !existing.has(sku))
      .map(({ sku, name, productCode, productName }) => [productCode ?? sku, productName ?? name]),
  );
}

function withoutUndefined<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}
