import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { outputOf } from './transpile.js';

const transpiled = (file) => readFileSync(outputOf(relative('.', file)), 'utf8');

/** Hands Jest what the global set-up has transpiled, so that no worker loads the compiler. */
export default {
  getCacheKey: (_source, file) => createHash('sha1').update(file).update(transpiled(file)).digest('hex'),
  process: (_source, file) => ({ code: transpiled(file) }),
};
