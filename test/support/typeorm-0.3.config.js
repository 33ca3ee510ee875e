import config from '../../jest.config.js';

export default {
  ...config,
  rootDir: '../..',
  roots: ['test/core/transactions'],
  moduleNameMapper: { ...config.moduleNameMapper, '^typeorm(/.*)?$': 'typeorm-0.3$1' },
};
