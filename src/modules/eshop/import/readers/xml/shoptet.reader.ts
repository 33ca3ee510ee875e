import type { VariantParam } from '../../../catalogue/product-variant.entity.js';
import type { Values } from '../columns/columns.js';
import { rule } from '../columns/vocabulary.js';
import { SHOPTET_DIALECT, type ShoptetExtra, toShoptetRecord } from '../layouts/shoptet.layout.js';
import type { Reading, SourceRecord } from '../source-record.js';
import { ItemReader } from './item-reader.js';
import { childOf, childrenOf, textOf, type XmlElement } from './xml-elements.js';

const DIALECT: typeof SHOPTET_DIALECT = {
  ...SHOPTET_DIALECT,
  rules: [
    ...SHOPTET_DIALECT.rules,
    rule('price', 'pricevat'),
    rule('netPrice', 'price'),
    rule('category', 'categoriescategory'),
    // Whether it includes VAT follows the price beside it.
    rule('actionPrice', 'actionprice'),
  ],
};

const LISTS = new Set(['VARIANTS', 'PARAMETERS', 'IMAGES', 'STOCK/WAREHOUSES']);

export function shoptetReader(reading: Reading): (item: XmlElement) => SourceRecord[] {
  const reader = new ItemReader<ShoptetExtra>(DIALECT, LISTS, reading);

  function read(element: XmlElement): { values: Values<ShoptetExtra>; fault?: string } {
    const { values, fault } = reader.read(element);
    const warehouses = childrenOf(childOf(childOf(element, 'STOCK'), 'WAREHOUSES'), 'WAREHOUSE');
    if (!values.stock && warehouses.length > 0) values.stock = sumOf(warehouses.map((it) => textOf(it, 'VALUE')));
    return { values, fault };
  }

  return (item) => {
    const product = read(item);
    const images = childrenOf(childOf(item, 'IMAGES'), 'IMAGE').map(({ text }) => text.trim());
    const variants = childrenOf(childOf(item, 'VARIANTS'), 'VARIANT');
    const productCode = item.attributes.id ? `item-${item.attributes.id}` : textOf(variants[0], 'CODE');

    return (variants.length > 0 ? variants : [item]).map((variant) => {
      const own = variant === item ? product : read(variant);
      const values = { imageUrl: images[0], ...product.values, ...own.values };
      if (variant !== item) {
        // Were each variant to take the product's count, every piece would be sold several times.
        const stock = own.values.stock || (product.values.stock ? 'parent' : own.values.stock);
        Object.assign(values, { sku: own.values.sku, stock, productCode, productName: product.values.name });
      }
      const saleField = values.netPrice && !values.price ? 'netSalePrice' : 'salePrice';
      values[saleField] = values.actionPrice ?? values[saleField];
      const params = variant === item ? undefined : paramsOf(variant);
      const record = toShoptetRecord({ line: variant.line, values, params, fault: product.fault ?? own.fault });
      return {
        ...record,
        moreImages: images.length > 0 ? images.filter((url) => url !== record.fields.imageUrl) : undefined,
      };
    });
  };
}

function paramsOf(variant: XmlElement): VariantParam[] {
  const parameters = childrenOf(childOf(variant, 'PARAMETERS'), 'PARAMETER');
  return parameters.map((it) => ({ name: textOf(it, 'NAME'), value: textOf(it, 'VALUE') }));
}

/** A count that is no number is answered as it is, so that its warning can show it. */
function sumOf(counts: string[]): string {
  const numbers = counts.map((count) => Number(count.replace(',', '.')));
  return counts.find((_, at) => Number.isNaN(numbers[at])) ?? numbers.reduce((a, b) => a + b).toFixed(4);
}
