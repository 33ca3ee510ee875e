import type { DomainModule } from '../domain-module.js';
import { CreateSystem1790000003000 } from './migrations/create-system.migration.js';
import { systemEntities, SystemModule } from './system.module.js';
import { SystemSampleData } from './system.sample-data.js';

export { SystemSampleData };

export const system: DomainModule = {
  module: SystemModule,
  entities: systemEntities,
  migrations: [CreateSystem1790000003000],
  sampleData: SystemSampleData,
  demoSettings: () => ({ MAIL_FILES: 'on' }),
};
