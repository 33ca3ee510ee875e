import { createDatabase, runScript } from '../support/index.js';

it("logs the refusal of work that nobody awaits, and still lets the app's own rejections end the process", async () => {
  const { url } = await createDatabase();
  const { code, output } = await runScript('test/fixtures/stray-app.ts', { env: { DATABASE_URL: url } });
  expect(output).toMatch(/Work that nobody awaited was refused.*It fails[^]*Still running[^]*The app's own fault/);
  expect(code).toBe(1);
});
