import type { Migration } from './schema.js';

export const jobs: Migration = {
  number: 2,
  name: 'jobs',
  async apply(schema) {
    // `lane` orders ready jobs by priority and leaves all others in order of time, so one index serves both.
    // `twin_key` is null for most jobs, whose claims then leave its index alone.
    await schema.createTable(
      'jobs',
      `id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
       type VARCHAR(100) NOT NULL,
       owner BIGINT NOT NULL,
       priority SMALLINT NOT NULL,
       lane SMALLINT AS (IF(owner = 0, -priority, 0)) STORED,
       run_at DATETIME(3) NOT NULL,
       params MEDIUMTEXT NOT NULL,
       dedupe_key VARCHAR(32) CHARACTER SET ascii COLLATE ascii_bin NULL,
       twin_key VARCHAR(32) CHARACTER SET ascii COLLATE ascii_bin AS (IF(owner = 0, dedupe_key, NULL)) STORED,
       concurrency_key CHAR(32) CHARACTER SET ascii COLLATE ascii_bin NULL,
       root_signature VARCHAR(191) NULL,
       root_time DATETIME(3) NULL,
       pushed_by CHAR(36) CHARACTER SET ascii COLLATE ascii_bin NULL,
       created_at DATETIME(3) NOT NULL,
       claims INT UNSIGNED NOT NULL DEFAULT 0,
       failures INT UNSIGNED NOT NULL DEFAULT 0,
       crashes INT UNSIGNED NOT NULL DEFAULT 0,
       error VARCHAR(1000) NULL,
       checkpoint MEDIUMTEXT NULL,
       progress VARCHAR(1000) NULL,
       cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
       KEY by_queue (type, owner, lane, run_at),
       KEY by_twin (twin_key)`,
    );
    await schema.createTable(
      'job_types',
      `type VARCHAR(100) NOT NULL PRIMARY KEY,
       recent_starts TEXT NULL,
       paused_at DATETIME(3) NULL,
       paused_by VARCHAR(191) NULL`,
    );
    await schema.createTable(
      'job_roots',
      `id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
       signature VARCHAR(191) NOT NULL,
       root_time DATETIME(3) NOT NULL,
       KEY by_signature (signature, root_time)`,
    );
    await schema.createTable(
      'job_workers',
      `id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
       instance VARCHAR(191) NOT NULL,
       lock_name CHAR(36) NOT NULL,
       types MEDIUMTEXT NOT NULL,
       started_at DATETIME(3) NOT NULL,
       heartbeat_at DATETIME(3) NOT NULL`,
    );
    await schema.createTable('replica_marks', 'id TINYINT NOT NULL PRIMARY KEY, mark BIGINT UNSIGNED NOT NULL');
  },
};
