import { type ProductVariant, UNAVAILABLE } from './product-variant.entity.js';

export function isOnSale({ published, deliveryDate }: ProductVariant): boolean {
  return published && deliveryDate !== UNAVAILABLE;
}

/** What a buyer pays at that time. */
export function priceAt({ price, sale }: Pick<ProductVariant, 'price' | 'sale'>, time: Date): string {
  if (!sale) return price;
  const now = time.toISOString();
  return (sale.from ?? now) <= now && now <= (sale.until ?? now) ? sale.price : price;
}
