import type { Dialect } from '../columns/match-columns.js';
import { rule } from '../columns/vocabulary.js';
import type { Reading, SourceField, SourceFields, SourceRecord } from '../source-record.js';
import { ItemReader } from './item-reader.js';
import { childrenOf, textOf, type XmlElement } from './xml-elements.js';

const DIALECT: Dialect<SourceField | 'dues'> = {
  rules: [
    rule('sku', 'itemid'),
    rule('sku', 'sku', 'ignore'),
    rule('name', 'productname'),
    rule('productName', 'product'),
    rule('price', 'pricevat'),
    rule('netPrice', 'price'),
    rule('dues', 'dues'),
    rule('condition', 'itemtype'),
    rule('heurekaCpc', 'heurekacpc'),
  ],
  harmless: /^(gift|extendedwarranty|salesvoucher|extramessage|listprice)/,
};

const LISTS = new Set(['PARAM', 'DELIVERY', 'IMGURL_ALTERNATIVE']);

/** A feed describes each item in full, so an element that it leaves out is blank. */
const BLANK: SourceFields = {
  description: '',
  brand: '',
  category: '',
  ean: '',
  url: '',
  imageUrl: '',
  deliveryDate: '',
  condition: '',
  heurekaCpc: '',
};

export function heurekaReader(reading: Reading): (item: XmlElement) => SourceRecord[] {
  const reader = new ItemReader<'dues'>(DIALECT, LISTS, reading);
  return (item) => {
    const { values, fault } = reader.read(item);
    const name = values.name || values.productName;
    const hasDues = /[1-9]/.test(values.dues ?? '');
    const record = {
      line: item.line,
      fault:
        fault ??
        (hasDues ? 'It has DUES beside its price. Add them to PRICE_VAT, or map DUES to "ignore".' : undefined),
    };
    // An item with no name only updates a price or a stock.
    if (!name) return [{ ...record, fields: values }];
    return [
      {
        ...record,
        fields: { ...BLANK, ...values, name },
        params: childrenOf(item, 'PARAM').map((it) => ({ name: textOf(it, 'PARAM_NAME'), value: textOf(it, 'VAL') })),
        moreImages: childrenOf(item, 'IMGURL_ALTERNATIVE').map(({ text }) => text),
        deliveries: childrenOf(item, 'DELIVERY').map((it) => ({
          carrier: textOf(it, 'DELIVERY_ID'),
          price: textOf(it, 'DELIVERY_PRICE'),
          codPrice: textOf(it, 'DELIVERY_PRICE_COD'),
        })),
      },
    ];
  };
}
