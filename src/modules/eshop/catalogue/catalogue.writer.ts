import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { ProductVariant } from './product-variant.entity.js';
import { type NewVariant, ProductVariantStore } from './product-variant.store.js';
import type { Product } from './product.entity.js';
import { ProductStore } from './product.store.js';
import { StockStore } from './stock.store.js';
import { applyInput, type VariantInput, type VariantState } from './variant-change.js';

export interface Change {
  input: VariantInput;
  action: 'created' | 'updated' | 'unchanged';
  before?: ProductVariant;
  after: VariantState;
  /** The product that it moves to, or starts in. */
  productCode?: string;
}

/** No variant has the input's SKU, and the input is not enough to make one. */
export interface Refusal {
  input: VariantInput;
  lacks: 'name' | 'price';
}

export interface WriteOptions {
  /** Stock that was counted a while ago needs this, or the pieces that were sold since then would come back. */
  countedAt?: Date;
  /** Changes nothing. */
  dryRun?: boolean;
}

/** Adds and changes variants. It has no way to remove one, so no file can empty the catalogue. */
@Injectable()
export class CatalogueWriter {
  constructor(
    private readonly products: ProductStore,
    private readonly variants: ProductVariantStore,
    private readonly stock: StockStore,
  ) {}

  /** Call it in a transaction, with no SKU twice. It writes only what differs, and answers in the inputs' order. */
  async write(inputs: VariantInput[], { countedAt, dryRun }: WriteOptions = {}): Promise<(Change | Refusal)[]> {
    const skus = inputs.flatMap(({ sku, formerSku }) => (formerSku ? [sku, formerSku] : sku));
    if (!dryRun) await this.products.lockCatalogue();
    const existing = await (dryRun ? this.variants.findBySku(skus) : this.variants.lockBySku(skus));
    const ids = [...existing.values()].map(({ id }) => id);
    const sold = countedAt && (await this.stock.soldAfter(countedAt, ids));
    const products = await this.products.findByCode(
      inputs.flatMap(({ sku, productCode }) => productCode ?? (existing.has(sku) ? [] : sku)),
    );

    const outcomes = inputs.map((input): Change | Refusal => {
      const before = existing.get(input.sku) ?? existing.get(input.formerSku ?? '');
      const after = applyInput(input, before, (before && sold?.get(before.id)) ?? 0);
      if ('lacks' in after) return { input, ...after };
      // A new variant that names no product becomes one of its own. A known one stays where it is.
      if (!before) return { input, action: 'created', after, productCode: input.productCode ?? input.sku };
      const moves = input.productCode !== undefined && products.get(input.productCode)?.id !== before.productId;
      const action = moves || !isDeepStrictEqual(before, after) ? 'updated' : 'unchanged';
      return { input, action, before, after, productCode: moves ? input.productCode : undefined };
    });
    if (!dryRun)
      await this.save(
        outcomes.filter((outcome) => 'action' in outcome),
        products,
      );
    return outcomes;
  }

  private async save(changes: Change[], found: Map<string, Product>): Promise<void> {
    const missing = new Map<string, string>();
    const renamed = new Map<Product, string>();
    for (const { input, after, productCode } of changes) {
      if (productCode && !found.has(productCode)) missing.set(productCode, input.productName ?? after.name);
      const product = found.get(input.productCode ?? '');
      if (product && input.productName) renamed.set(product, input.productName);
    }
    const products = new Map([...found, ...(await this.products.insert(missing))]);

    const created: NewVariant[] = [];
    const updated: ProductVariant[] = [];
    for (const { action, before, after, productCode } of changes) {
      if (action === 'unchanged') continue;
      const productId = productCode ? products.get(productCode)!.id : before!.productId;
      if (before) updated.push({ ...after, id: before.id, productId });
      else created.push({ ...after, productId });
    }
    await this.variants.update(updated);
    await this.variants.insert(created);
    await this.products.rename(
      [...renamed].flatMap(([product, name]) => (product.name === name ? [] : { ...product, name })),
    );
  }
}
