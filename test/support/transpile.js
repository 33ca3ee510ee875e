import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const OUTPUT = '.build';

/** Mirrors files and folders into .build/ as JavaScript, without checking types. Only what changed is done again. */
export async function transpile(roots) {
  await import('../../scripts/build-dashboard.js');
  const sources = roots.flatMap(filesIn);
  const outputs = new Set(sources.map(outputOf));
  const orphans = roots.flatMap((root) => filesIn(join(OUTPUT, root))).filter((file) => !outputs.has(file));
  for (const orphan of orphans) rmSync(orphan);

  const stale = sources.filter(
    (file) => changedAt(outputOf(file)) <= Math.max(changedAt(file), changedAt('tsconfig.json')),
  );
  if (stale.length === 0) return;

  const { default: ts } = await import('typescript');
  const { options } = ts.convertCompilerOptionsFromJson(
    ts.parseConfigFileTextToJson('tsconfig.json', readFileSync('tsconfig.json', 'utf8')).config.compilerOptions,
    '.',
  );
  const compilerOptions = { ...options, module: ts.ModuleKind.ESNext, inlineSourceMap: true, sourceRoot: resolve() };
  for (const fileName of stale) {
    const output = outputOf(fileName);
    mkdirSync(dirname(output), { recursive: true });
    if (!fileName.endsWith('.ts')) copyFileSync(fileName, output);
    else
      writeFileSync(
        output,
        ts.transpileModule(readFileSync(fileName, 'utf8'), { fileName, compilerOptions }).outputText,
      );
  }
}

function filesIn(path) {
  if (!existsSync(path)) return [];
  return statSync(path).isFile() ? [path] : readdirSync(path).flatMap((name) => filesIn(join(path, name)));
}

export function outputOf(source) {
  return join(OUTPUT, source.replace(/\.ts$/, '.js'));
}

function changedAt(file) {
  return statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}
