const SIGNS: Record<string, string> = {
  kč: 'CZK',
  kc: 'CZK',
  '€': 'EUR',
  euro: 'EUR',
  $: 'USD',
  '£': 'GBP',
  zł: 'PLN',
};

/** Many other codes are also words, such as ALL, TOP and CUP. */
const CODES =
  /^(czk|eur|usd|gbp|pln|huf|chf|sek|nok|dkk|ron|bgn|uah|rub|cad|aud|nzd|jpy|cny|rmb|inr|brl|mxn|zar|\p{Sc})$/u;

/** The code of the currency that a word or sign surely names. */
export function currencyNamed(word: string): string | undefined {
  const lower = word.toLowerCase();
  if (Object.hasOwn(SIGNS, lower)) return SIGNS[lower];
  return CODES.test(lower) ? lower.toUpperCase() : undefined;
}
