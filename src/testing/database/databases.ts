import { createConnection } from 'mysql2/promise';

/** Creates the database unless it exists, and gives its URL. */
export async function createDatabaseOn(serverUrl: string, name: string): Promise<string> {
  await execute(serverUrl, 'CREATE DATABASE IF NOT EXISTS ?? CHARACTER SET utf8mb4', name);
  const url = new URL(serverUrl);
  url.pathname = `/${encodeURIComponent(name)}`;
  return url.href;
}

/** Ends the database's connections first, because an open transaction would hold up the drop. */
export async function dropDatabaseOn(serverUrl: string, name: string): Promise<void> {
  const users = await execute(serverUrl, 'SELECT id AS id FROM information_schema.processlist WHERE db = ?', name);
  // One that has ended in the meantime is an error to KILL.
  await Promise.allSettled((users as { id: number }[]).map(({ id }) => execute(serverUrl, 'KILL ?', id)));
  await execute(serverUrl, 'DROP DATABASE IF EXISTS ??', name);
}

async function execute(url: string, sql: string, value: string | number): Promise<unknown> {
  const connection = await createConnection(url);
  try {
    const [result] = await connection.query(sql, [value]);
    return result;
  } finally {
    await connection.end();
  }
}
