// npm run bench [-- name…]
// Each other file in this folder is a suite whose default export runs it. A name picks the suites that start
// with it, and `suite:text` only the rows whose job holds that text.

import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { selectRows } from './support/compare.ts';

const suites = readdirSync(new URL('.', import.meta.url))
  .filter((file) => file.endsWith('.ts') && file !== 'main.ts')
  .map((file) => file.slice(0, -'.ts'.length));

const requests = (process.argv.length > 2 ? process.argv.slice(2) : ['']).map((argument) => {
  const [name, ...text] = argument.split(':');
  const chosen = suites.includes(name) ? [name] : suites.filter((suite) => suite.startsWith(name));
  if (chosen.length === 0) {
    console.error(`No suite is called ${name}. There are: ${suites.join(', ')}`);
    process.exit(2);
  }
  return { chosen, text: text.join(':') };
});

console.log(`Node ${process.versions.node}, ${cpus().length} x ${cpus()[0].model}`);
for (const { chosen, text } of requests) {
  selectRows(text);
  for (const suite of chosen) {
    const { default: run } = (await import(`./${suite}.ts`)) as { default: () => Promise<void> };
    await run();
  }
}
