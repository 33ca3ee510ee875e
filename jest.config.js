const common = {
  roots: ['src', 'test'],
  // Slow specs need Redis, a replica, a browser or packaging. `npm run test:all` includes them.
  testPathIgnorePatterns: ['\\.slow\\.spec\\.ts$'],

  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: { '\\.ts$': './test/support/transform.js' },

  testEnvironment: './test/support/environment.js',
  setupFiles: ['reflect-metadata'],
};

export default {
  projects: [
    { ...common, displayName: 'all', testRegex: '\\.spec\\.ts$' },
    {
      ...common,
      displayName: 'TypeORM 0.3',
      testRegex: 'test/core/transactions/.*\\.spec\\.ts$',
      moduleNameMapper: { ...common.moduleNameMapper, '^typeorm(/.*)?$': 'typeorm-0.3$1' },
    },
  ],
  testTimeout: 120_000,
  // Specs spend much of their time waiting for other processes, so this is right for two cores too.
  maxWorkers: 3,

  globalSetup: './test/support/global-setup.js',
  globalTeardown: './test/support/global-teardown.js',
};
