export { startTestDatabase, type TestDatabase } from './database/test-database.js';
export { type DrainOptions, OrlojTester } from './orloj-tester.js';
export { OrlojTestingModule } from './orloj-testing.module.js';
