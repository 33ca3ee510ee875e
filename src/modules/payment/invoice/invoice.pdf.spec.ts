import { extractText } from 'unpdf';
import { sumMoney } from '../../shared/index.js';
import type { Invoice } from './invoice.entity.js';
import { renderInvoice } from './invoice.pdf.js';
import { priceFor, toInvoiceLine, vatSubtotals } from './vat.js';

async function pagesOf(names: string[], more: Partial<Invoice> = {}): Promise<string[]> {
  const lines = names.map((name) => toInvoiceLine({ name, quantity: 2, unitPrice: '1210', vatRate: 21 }));
  const pdf = await renderInvoice({
    number: '2027-000042',
    subject: 'Objednávka č. 7',
    issuedOn: '2027-01-02',
    taxDate: '2026-12-31',
    dueOn: null,
    supplier: { name: 'Ukázkový obchod', address: 'Příkladná 1', vatId: 'CZ00000001', bankAccount: '123/0000' },
    customer: { name: 'Vzorová čajovna', address: 'Smyšlená 2', vatId: 'CZ00000002', email: 'a@example.com' },
    lines,
    vatSubtotals: vatSubtotals(lines),
    rounding: '0.00',
    total: sumMoney(lines.map(({ total }) => total)),
    ...more,
  } as Invoice);
  const { text } = await extractText(new Uint8Array(pdf));
  return text.map((page) => page.replace(/\s+/g, ' '));
}

describe('an invoice as a PDF', () => {
  it('holds both parties, both dates and the VAT, in Czech letters', async () => {
    const [page, ...others] = await pagesOf(['Příliš žluťoučký\tkůň ŘČĚ']);

    expect(others).toEqual([]);
    for (const text of [
      'daňový doklad č. 2027-000042',
      'Ukázkový obchod Vzorová čajovna',
      'DIČ: CZ00000001',
      'DIČ: CZ00000002',
      'Datum vystavení 2. 1. 2027',
      'Datum zdanitelného plnění 31. 12. 2026',
      'Příliš žluťoučký kůň ŘČĚ 2 1 000,00 21 % 2 420,00',
      '21 % 2 000,00 420,00 2 420,00',
      'Uhrazeno',
    ]) {
      expect(page).toContain(text);
    }
  });

  it.each([
    [{}, /daňový doklad č.*Zapsáno v rejstříku.*Kniha \(Osvobozeno od daně\) 1 300,00 0 % 300,00 Čaj 1 100,00 12 %/],
    [{ zeroRateNote: 'Podle § 71i' }, /Kniha \(Podle § 71i\) 1/],
    [
      { vatPayer: false },
      /^(?!.*(daň|dan[ěi]|%))Faktura č.*není plátcem DPH.*Kniha 1 300,00 300,00 Čaj 1 112,00 112,00/,
    ],
  ])('says what the law asks of the supplier %j', async (more, text) => {
    const supplier = { name: 'Obchod', address: 'Příkladná 1', registerEntry: 'Zapsáno v rejstříku', ...more };
    const priced = priceFor(supplier, [
      { name: 'Kniha', quantity: 1, unitPrice: '300', vatRate: 0 },
      { name: 'Čaj', quantity: 1, unitPrice: '112', vatRate: 12 },
    ]);

    expect(await pagesOf([], { supplier, ...priced })).toEqual([expect.stringMatching(text)]);
  });

  it('shows the rounding of cash apart from the VAT', async () => {
    const [page] = await pagesOf(['Hrnek'], { rounding: '-0.40', total: '2419.60' });

    expect(page).toContain('21 % 2 000,00 420,00 2 420,00 Zaokrouhlení -0,40 Kč Celkem 2 419,60 Kč');
  });

  it('says how to pay when it is not paid yet', async () => {
    const [page] = await pagesOf(['Předplatné'], { dueOn: '2027-01-16' });

    expect(page).toContain('Datum splatnosti 16. 1. 2027 Bankovní účet 123/0000 Variabilní symbol 2027000042');
    expect(page).not.toContain('Uhrazeno');
  });

  it('runs over pages, heading each, and loses no line', async () => {
    const names = Array.from({ length: 60 }, (_, index) => `Zboží ${index}.`);
    const pages = await pagesOf(names);

    expect(pages.map((page) => page.includes('Položka Množství'))).toEqual([true, true]);
    expect(pages.join().match(/Zboží \d+\./g)).toEqual(names);
    expect(pages[1]).toMatch(/Celkem 145 200,00 Kč.*strana 2 z 2/);
  });
});
