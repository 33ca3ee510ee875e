import { readSettings } from '../../../settings/read-settings.js';
import { EshopSettings } from '../eshop.settings.js';
import { HeurekaFormat } from './heureka.format.js';

it("offers only the shop's own carriers, and leaves an item out until there is one", () => {
  const offer: any = {
    variant: {},
    category: 'Mugs',
    moreImages: [],
    dispatch: { days: 0 },
    url: 'https://shop.test/1',
    imageUrl: 'https://shop.test/1.jpg',
    name: 'Mug',
  };
  const entryWith = (env: Record<string, string>) => new HeurekaFormat(readSettings(EshopSettings, env)).entry(offer);

  expect(entryWith({})).toEqual({ leftOut: 'no carrier, as ESHOP_DELIVERY is not set' });
  expect(() => entryWith({ ESHOP_DELIVERY: 'PIGEON:5' })).toThrow(/ESHOP_DELIVERY .* Heureka knows .*PPL/);
  expect(entryWith({ ESHOP_DELIVERY: 'PPL:89' })).toEqual({
    xml: expect.stringContaining('<DELIVERY_ID>PPL</DELIVERY_ID><DELIVERY_PRICE>89</DELIVERY_PRICE>'),
  });
});
