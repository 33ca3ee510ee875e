import type { QueryRunner } from 'typeorm';

/** MySQL commits each ALTER on its own, so a migration that was cut short must be able to run again. */
export async function addColumns(runner: QueryRunner, table: string, columns: Record<string, string>): Promise<void> {
  const present = await runner.manager.query<{ Field: string }[]>(`SHOW COLUMNS FROM ${table}`);
  const additions = Object.entries(columns)
    .filter(([name]) => !present.some(({ Field }) => Field === name))
    .map(([name, definition]) => `ADD ${name} ${definition}`);
  if (additions.length > 0) await runner.query(`ALTER TABLE ${table} ${additions.join()}`);
}
