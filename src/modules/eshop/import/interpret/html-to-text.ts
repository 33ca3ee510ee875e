import { compile } from 'html-to-text';

const convert: (html: string) => string = compile({
  wordwrap: false,
  limits: { maxDepth: 100 },
  selectors: [
    { selector: 'a', options: { ignoreHref: true } },
    { selector: 'img', format: 'skip' },
    // The usual formats indent every line once for each level, which can make a text a hundred times its size.
    ...['blockquote', 'ul', 'ol', 'li', 'hr', 'td', 'th'].map((selector) => ({
      selector,
      format: 'block',
      options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
    })),
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
  ],
});

/** A text with no markup in it keeps its line breaks. */
export function htmlToText(html: string): string {
  return /[<&]/.test(html) ? convert(html) : html;
}
