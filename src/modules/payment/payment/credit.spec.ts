import { creditOf, owedAfter } from './credit.js';

it.each([
  ['339.40', '339.00', true, '339.40', '-0.40', '0.00'],
  ['339.50', '340.00', true, '339.50', '0.50', '0.00'],
  ['339.50', '339.00', true, '339.00', '0.00', '0.00'],
  ['339.40', '340.00', true, '339.40', '0.00', '0.60'],
  ['339.40', '339.00', false, '339.00', '0.00', '0.00'],
  ['0.00', '1.00', true, '0.00', '0.00', '1.00'],
])('credits a debt of %s with %s (cash: %p) as %s', (owed, amount, cash, paid, rounding, excess) => {
  expect(creditOf({ amount, cash }, owed)).toEqual({ paid, rounding, excess });
});

it('rounds what is left after the earlier payments, not the total', () => {
  const card = { amount: '100.70', cash: false };
  expect(owedAfter('339.40', [card, { amount: '239.00', cash: true }])).toBe('0.00');
  expect(owedAfter('339.40', [card, { amount: '238.00', cash: true }])).toBe('0.70');
});
