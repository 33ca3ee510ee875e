// Turns what `nest build` has compiled into the package: a CommonJS twin of the exports, their types, and the libraries.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import ts from 'typescript';
import { bundleLibraries, isBundled } from './bundle-libraries.js';

const { exports, peerDependenciesMeta } = JSON.parse(readFileSync('package.json', 'utf8'));

buildCommonJs();
keepPublicTypes();
await bundleLibraries({ esm: 'dist/src', commonjs: 'dist/commonjs', into: 'dist/vendor' });

/** Node itself loads the ES modules for `require` too, by the `module-sync` condition. Jest cannot. */
function buildCommonJs() {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.commonjs.json'], {
    stdio: 'inherit',
  });
  writeFileSync('dist/commonjs/package.json', '{ "type": "commonjs" }\n');
}

/** Deletes the declarations that no export leads to. The rest must not name a library that an app may lack. */
function keepPublicTypes() {
  const entries = Object.values(exports).flatMap((conditions) => Object.values(conditions));
  const reached = new Set(entries.flatMap(({ types }) => (types ? resolve(types) : [])));
  for (const file of reached) {
    for (const { fileName } of ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles) {
      if (fileName.startsWith('.')) reached.add(resolve(dirname(file), fileName.replace(/\.js$/, '.d.ts')));
      else if (isBundled(fileName) || peerDependenciesMeta[fileName]?.optional) {
        throw new Error(
          `${file} needs the types of ${fileName}, which an app may lack. Mark what uses them @internal.`,
        );
      }
    }
  }
  for (const file of ts.sys.readDirectory(resolve('dist'), ['.d.ts'])) if (!reached.has(resolve(file))) rmSync(file);
}
