import type { Layout } from './layout.js';

export const PLAIN_LAYOUT: Layout = {
  name: 'plain',
  rules: [],
  recognises: () => true,
  async *read(rows) {
    for await (const { line, values, fault } of rows()) yield { line, fields: values, fault };
  },
};
