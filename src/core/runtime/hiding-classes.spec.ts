import { Exclude, Expose, Transform, Type } from 'class-transformer';
import { mayHideFields } from './hiding-classes.js';
import { publicView } from './public-view.js';

class Card {
  @Exclude() number = 'hunter2';
}
class GiftCard extends Card {}
@Exclude()
class Closed {
  @Expose() name = 'a';
  pin = 'hunter2';
}
class Masked {
  @Transform(({ value }) => (value.token ? '***' : value), { toPlainOnly: true }) headers = { token: 'hunter2' };
}
class ForAdmins {
  @Expose({ groups: ['admin'] }) note = 'hunter2';
}
class Wallet {
  #card = new Card();
  set card(card: Card) {
    this.#card = card;
  }
  get card() {
    return this.#card;
  }
}
class SharedWallet extends Wallet {}
class Unlisted {
  constructor() {
    Object.defineProperty(this, 'token', { value: 'hunter2', writable: true });
  }
}
class Line {
  sku = 'a';
  @Type(() => Date) at = new Date(0);
}
class Order {
  constructor(readonly part: unknown) {}
}

it.each(
  [Card, GiftCard, Closed, Masked, ForAdmins, Wallet, SharedWallet, Unlisted].map((type) => [type.name, type] as const),
)('finds what a %s hides, wherever it is', (_name, type) => {
  const places = [new type(), [[new type()]], { a: { b: new type() } }, new Order([new type()])];
  for (const value of places) {
    expect(JSON.stringify(publicView(value))).not.toContain('hunter2');
    expect(mayHideFields(value)).toBe(true);
  }
});

it('clears plain data, dates and classes that hide nothing', () => {
  const bare = Object.assign(Object.create(null), { a: 1 });
  expect(mayHideFields(new Order([new Line(), { list: [1, null, 'a'], bare }]))).toBe(false);
});

it('gives up on a `toJSON`, a Map and a circle', () => {
  expect(mayHideFields([{ toJSON: () => '1.00' }])).toBe(true);
  expect(mayHideFields(new Order(new Map()))).toBe(true);
  const circle: any = {};
  circle.left = circle.right = circle;
  expect(mayHideFields(circle)).toBe(true);
});
