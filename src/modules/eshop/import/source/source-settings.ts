export const PRICES = ['price', 'netPrice', 'salePrice', 'netSalePrice'] as const;

/** A wrong guess at one of these sells at a wrong price, or sells what is not there. */
export const WEIGHTY = [
  'sku',
  ...PRICES,
  'saleFrom',
  'saleUntil',
  'currency',
  'vatRate',
  'stock',
  'availability',
  'backorder',
  'published',
] as const;

/** The fields that a shop can map a column to. */
export const MAPPABLE_FIELDS = [
  ...WEIGHTY,
  'name',
  'productCode',
  'productName',
  'description',
  'descriptionHtml',
  'brand',
  'category',
  'ean',
  'url',
  'imageUrl',
  'deliveryDate',
  'condition',
] as const;

export type MappableField = (typeof MAPPABLE_FIELDS)[number];

/** The source of a file that names none. It needs no creating. */
export const DEFAULT_SOURCE = 'default';

/** It is also the name of a folder, beside those that the import keeps for itself. */
export const SOURCE_NAME = /^(?!(working|done|failed)$)[a-z\d][a-z\d_-]{0,31}$/;

/** What a shop has said once about the files that come from one place. What a file itself says comes first. */
export interface SourceSettings {
  name: string;
  encoding?: string;
  currency?: string;
  /** CZK for one unit of `currency`. */
  exchangeRate?: string;
  vatRate?: number;
  decimalSeparator?: ',' | '.';
  sheet?: string;
  /** By heading. */
  columns?: Record<string, MappableField | 'ignore'>;
}

/** For a message: the request that would put it right. */
export function howToSet({ name }: SourceSettings, example: Omit<SourceSettings, 'name'>): string {
  return `POST /admin/eshop/import-sources ${JSON.stringify({ name, ...example })}`;
}
