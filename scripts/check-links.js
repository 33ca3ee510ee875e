// Fails on a relative link, in any Markdown page, whose file or heading does not exist.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parsers } from 'prettier/plugins/markdown';

const files = [...readdirSync('.'), ...readdirSync('docs', { recursive: true }).map((file) => join('docs', file))];
const pages = process.argv.length > 2 ? process.argv.slice(2) : files.filter((file) => file.endsWith('.md'));

let checked = 0;
for (const page of pages) {
  for (const { url, position } of await nodesOf(page)) {
    if (!url || URL.canParse(url)) continue;
    checked++;
    const fault = await faultOf(page, url);
    if (!fault) continue;
    console.error(`${page}:${position.start.line}: ${fault}`);
    process.exitCode = 1;
  }
}
console.log(`Checked ${checked} links in ${pages.length} pages.`);

async function faultOf(page, url) {
  const [path, anchor] = decodeURI(url).split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(target)) return `There is no ${target}.`;
  if (!anchor || !target.endsWith('.md') || (await anchorsOf(target)).has(anchor)) return undefined;
  return `${target} has no heading #${anchor}.`;
}

/** The anchors that GitHub gives to a page's headings. It numbers those that repeat. */
async function anchorsOf(page) {
  const anchors = new Set();
  for (const heading of (await nodesOf(page)).filter(({ type }) => type === 'heading')) {
    const words = flatten(heading).map(({ value }) => value ?? '');
    const slug = words
      .join('')
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

async function nodesOf(page) {
  return flatten(await parsers.markdown.parse(readFileSync(page, 'utf8')));
}

function flatten(node) {
  return [node, ...(node.children ?? []).flatMap(flatten)];
}
