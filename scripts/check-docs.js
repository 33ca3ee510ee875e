// Compiles each ```ts block of the README and the docs against the package's source. CONTRIBUTING.md has the rules.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';

const PRELUDE = resolve('test/docs/prelude.ts');
const pages = process.argv.length > 2 ? process.argv.slice(2) : ts.sys.readDirectory('.', ['.md'], [], ['*', 'docs']);

const options = {
  ...ts.getParsedCommandLineOfConfigFile('tsconfig.json', {}, ts.sys).options,
  noEmit: true,
  declaration: false,
  isolatedModules: false,
  paths: { orloj: [resolve('src/core/index.ts')], 'orloj/testing': [resolve('src/testing/index.ts')] },
};

const modules = new Map();
const host = ts.createCompilerHost(options);
host.readFile = (file) => modules.get(file)?.text ?? ts.sys.readFile(file);
host.fileExists = (file) => modules.has(file) || ts.sys.fileExists(file);

const preludeProgram = ts.createProgram([PRELUDE], options, host);
const checker = preludeProgram.getTypeChecker();
const preludeExports = checker.getExportsOfModule(checker.getSymbolAtLocation(preludeProgram.getSourceFile(PRELUDE)));

for (const page of pages) {
  const markdown = readFileSync(page, 'utf8');
  const known = new Map(preludeExports.map(({ name }) => [name, PRELUDE]));
  for (const { 2: code, index } of markdown.matchAll(/^( *)```(?:ts|typescript)\n([^]*?)^\1```/gm)) {
    const file = resolve(`test/docs/example-${modules.size}.ts`);
    modules.set(file, { page, line: markdown.slice(0, index).split('\n').length, text: asModule(code, file, known) });
  }
}

for (const page of ts.sys.readDirectory('test/docs', ['.types.ts'])) {
  modules.set(resolve(page), { page, line: 0, text: readFileSync(page, 'utf8') });
}

const program = ts.createProgram([...modules.keys()], options, host);
for (const [file, { page, line }] of modules) {
  const source = program.getSourceFile(file);
  const faults = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
  for (const { start, messageText } of faults) {
    const at = line + 1 + source.getLineAndCharacterOfPosition(start).line;
    console.error(`${page}:${at}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`);
    process.exitCode = 1;
  }
}
console.log(`Checked ${modules.size} examples in ${pages.length} pages.`);

/** Imports the known names that the block leaves undeclared, and makes those that it declares known. Lines stay put. */
function asModule(code, file, known) {
  const inClass = `class Members extends Example { ${code} }`;
  const isMembers = parses(inClass) && (code.startsWith('@') || !parses(code));
  const body = isMembers ? inClass : code.replace(/^import .* from '\..*$/gm, '');
  const declared = parse(body).statements.flatMap(namesDeclaredBy);
  const imports = [...known]
    .filter(([name]) => !declared.includes(name) && body.includes(name))
    .map(([name, from]) => `import { ${name} } from '${from.replace(/\.ts$/, '.js')}';`);
  for (const name of declared) known.set(name, file);
  return [body.replace(/^export /gm, ''), ...imports, `export { ${declared.join(', ')} };`].join('\n');
}

function parses(code) {
  return parse(code).parseDiagnostics.length === 0;
}

function parse(code) {
  return ts.createSourceFile('example.ts', code, ts.ScriptTarget.Latest);
}

function namesDeclaredBy(node) {
  if (node.name && ts.isIdentifier(node.name)) return [node.name.text];
  const parts = node.declarationList?.declarations ?? node.elements ?? [];
  const wholes = [node.importClause, node.namedBindings, node.name].filter(Boolean);
  return [...parts, ...wholes].flatMap(namesDeclaredBy);
}
