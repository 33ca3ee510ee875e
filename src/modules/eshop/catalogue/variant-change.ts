import { type ProductVariant, STANDARD_VAT_RATE } from './product-variant.entity.js';
import type { NewVariant } from './product-variant.store.js';

/** What a file says of a stock that it gives no count of. */
export type StockHint =
  /** None is on hand. */
  | 'soldOut'
  /** It is for sale. This undoes `soldOut` for a stock that was not counted, and never adds to a count. */
  | 'available'
  /** At least one is on hand. */
  | 'some'
  /** The shop counts it. */
  | 'counted'
  /** Others in the file are counted. */
  | 'blank';

/** A field that is undefined stays as it is. A new variant needs a name and a price. */
export interface VariantInput extends Partial<Omit<NewVariant, 'productId' | 'held' | 'uncountedWhenBack'>> {
  sku: string;
  /** What is on hand, with the pieces that unpaid orders hold. */
  stock?: number | null;
  stockHint?: StockHint;
  productCode?: string;
  productName?: string;
  /** If no variant has `sku`, the one that has this is meant, and gets `sku`. */
  formerSku?: string;
}

export type VariantState = Omit<NewVariant, 'productId'>;

const DEFAULTS: Omit<VariantState, 'sku' | 'name' | 'price'> = {
  sale: null,
  vatRate: STANDARD_VAT_RATE,
  stock: null,
  held: 0,
  uncountedWhenBack: false,
  backorder: false,
  published: true,
  description: null,
  brand: null,
  category: null,
  ean: null,
  url: null,
  imageUrl: null,
  moreImages: null,
  deliveryDate: null,
  deliveries: null,
  condition: null,
  heurekaCpc: null,
  params: null,
};

const FIELDS = ['sku', 'name', 'price', ...Object.keys(DEFAULTS)] as (keyof VariantState & keyof VariantInput)[];

/** The variant as the input leaves it, or what the input lacks to make one. `sold` is what has left since its count. */
export function applyInput(
  input: VariantInput,
  current: ProductVariant | undefined,
  sold: number,
): VariantState | { lacks: 'name' | 'price' } {
  const next: Partial<Record<keyof VariantState, unknown>> = { ...(current ?? DEFAULTS) };
  for (const field of FIELDS) if (input[field] !== undefined) next[field] = input[field];
  // A new price is the one to sell at, whatever sale an earlier file announced.
  if (input.price !== undefined && input.sale === undefined) next.sale = null;
  if (input.sale && !input.sale.from && !input.sale.until) next.price ??= input.sale.price;
  if (!next.name || !next.price) return { lacks: next.name ? 'price' : 'name' };
  return Object.assign(next, stockAfter(input, current, sold)) as VariantState;
}

function stockAfter(
  { stock, stockHint }: VariantInput,
  current: ProductVariant | undefined,
  sold: number,
): Partial<Pick<VariantState, 'stock' | 'uncountedWhenBack'>> {
  const held = current?.held ?? 0;
  const isUncounted = (current?.stock ?? null) === null;
  const onHand = (pieces: number): Partial<VariantState> => ({ stock: pieces - held, uncountedWhenBack: false });
  const uncounted = { stock: null, uncountedWhenBack: false };

  if (stock !== undefined) return stock === null ? uncounted : onHand(stock - sold);
  switch (stockHint) {
    case 'soldOut':
      return { ...onHand(0), uncountedWhenBack: isUncounted || current?.uncountedWhenBack };
    case 'available':
      return current?.uncountedWhenBack ? uncounted : {};
    case 'some':
      return current && (current.stock === null || current.stock + held >= 1) ? {} : onHand(Math.max(0, 1 - sold));
    case 'counted':
      return isUncounted ? onHand(0) : {};
    case 'blank':
      return current ? {} : onHand(0);
    default:
      return {};
  }
}
