export { createDatabaseOn, dropDatabaseOn } from './databases.js';
export { PrivateDatabaseServer } from './private-database-server.js';
export type { PrivateDatabaseServerOptions } from './private-database-server.js';
