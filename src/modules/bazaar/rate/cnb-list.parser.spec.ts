import { parseCnbList } from './cnb-list.parser.js';

const CLEAN = `14.03.2025 #52
země|měna|množství|kód|kurz
EMU|euro|1|EUR|25,040
Indonesie|rupie|1000|IDR|1,409
Japonsko|jen|100|JPY|15,473
`;
const LIST = {
  date: '2025-03-14',
  rates: [
    { currency: 'EUR', czkPerUnit: '25.04' },
    { currency: 'IDR', czkPerUnit: '0.001409' },
    { currency: 'JPY', czkPerUnit: '0.15473' },
  ],
};

describe('parseCnbList', () => {
  it.each([
    ['as the bank publishes it', CLEAN],
    ['with CRLF and empty rows', CLEAN.replaceAll('\n', '\r\n||||\r\n\r\n')],
    ['with no end of line after the last rate', CLEAN.trim()],
    ['under a title', `Kurzy devizového trhu\n\n${CLEAN}`],
    ['above a second table', `${CLEAN}\nzemě|denominace|množství|kód|poměr\nRakousko|šilink|1|ATS|2,616\n`],
    ['in lower case', CLEAN.toLowerCase()],
    ['with semicolons, spaces and dropped zeros', CLEAN.replaceAll('|', ' ; ').replace('25,040', '25,04')],
    ['with commas and quotes', CLEAN.replace(/\d+,\d+/g, '"$&"').replaceAll('|', ',')],
    ['with amounts as a spreadsheet formats them', CLEAN.replace('|1000|', '|1 000,00|').replace('|1|', '|1.0|')],
    ['with its date spaced out', CLEAN.replace('14.03.2025', '14. 3. 2025')],
    [
      "in the bank's English edition",
      CLEAN.replace(/.*\n.*/, '14 Mar 2025 #52\nCountry|Currency|Amount|Code|Rate').replaceAll(',', '.'),
    ],
  ])('reads the list %s', (_form, text) => {
    expect(parseCnbList(text)).toEqual(LIST);
  });

  it.each([
    ['it is empty', ' \n'],
    ['an HTML or XML page', '<!DOCTYPE html>\n<h1>Service unavailable</h1>'],
    ['no header', '{"error":"too many requests"}'],
    ['cut off: no rate follows', CLEAN.slice(0, CLEAN.indexOf('EMU'))],
    ['cut off in line 5', CLEAN.slice(0, -3)],
    ['is a date such as', CLEAN.replace('14.03.2025', '03/04/2025')],
    ['is a date such as', CLEAN.replace('14.03.2025', '31.02.2025')],
    ['line 3 has the rate "0,000"', CLEAN.replace('25,040', '0,000')],
    ['line 4 has the amount "1.000"', CLEAN.replace('1000', '1.000')],
    ['line 3 has more fields', CLEAN.replaceAll('|', ',')],
    ['line 6 has the code', CLEAN + CLEAN.replace('14.03', '17.03')],
    ['lists EUR twice', CLEAN.replace('JPY', 'EUR')],
  ])('refuses a bad list, saying "%s"', (cause, text) => {
    expect(() => parseCnbList(text)).toThrow(cause);
  });

  it('never reads a wrong rate, wherever the list is cut', () => {
    const readable = Array.from(CLEAN, (_, length) => CLEAN.slice(0, length)).flatMap((text) => {
      try {
        return [parseCnbList(text)];
      } catch {
        return [];
      }
    });

    expect(readable.map(({ rates }) => rates)).toEqual([1, 1, 2, 2, 3].map((count) => LIST.rates.slice(0, count)));
  });
});
