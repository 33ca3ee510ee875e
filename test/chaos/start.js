import 'reflect-metadata';
import { transpile } from '../support/transpile.js';

await transpile(['src/core', 'src/testing', 'test/chaos', 'test/support']);
await import('../../.build/test/chaos/main.js');
