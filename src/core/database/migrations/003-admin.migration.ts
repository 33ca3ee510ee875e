import type { Migration } from './schema.js';

export const admin: Migration = {
  number: 3,
  name: 'admin',
  async apply(schema) {
    await schema.createTable(
      'admin_audit',
      `id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
       actor VARCHAR(191) NOT NULL,
       action VARCHAR(255) NOT NULL,
       input TEXT NOT NULL,
       status SMALLINT NULL,
       operation_id CHAR(36) NULL,
       created_at DATETIME(3) NOT NULL,
       KEY by_actor (actor, id),
       KEY by_time (created_at)`,
    );
    await schema.createTable(
      'alarms',
      `kind VARCHAR(10) NOT NULL,
       subject VARCHAR(191) NOT NULL,
       mark VARCHAR(30) NOT NULL,
       raised_at DATETIME(3) NOT NULL,
       PRIMARY KEY (kind, subject)`,
    );
    await schema.createTable(
      'queue_samples',
      `type VARCHAR(100) NOT NULL,
       minute DATETIME(3) NOT NULL,
       sampled_at DATETIME(3) NULL,
       counts VARCHAR(255) NULL,
       depth BIGINT NULL,
       delay_ms BIGINT NULL,
       done BIGINT NOT NULL DEFAULT 0,
       failed BIGINT NOT NULL DEFAULT 0,
       PRIMARY KEY (type, minute),
       KEY by_minute (minute)`,
    );
  },
};
