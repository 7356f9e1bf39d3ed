import { expect, it } from 'vitest';
import { COMMANDS } from './index.ts';
import type { Command } from './table.ts';

const TITLES: Record<string, string> = {
  string: 'Strings',
  hash: 'Hashes',
  list: 'Lists',
  set: 'Sets',
  'sorted-set': 'Sorted sets',
  stream: 'Streams',
  bitmap: 'Bitmaps',
  hyperloglog: 'HyperLogLog',
  bf: 'Bloom filters',
  generic: 'Keys',
  pubsub: 'Pub/sub',
  cluster: 'Cluster (switched off)',
};

const INTRODUCTION = `# Commands

Every command that the engine has, with the [ACL categories](users.md#rules) that it belongs to. [Redis's reference](https://redis.io/commands/) says what each does.

Capitals are literal, \`[ ]\` is optional, \`( )\` groups, \`...\` repeats and \`|\` is a choice.

This page is generated from the command table: \`npx vitest run -u src/engine/commands/reference.test.ts\`.
`;

function line({ syntax, categories, refusal }: Command): string {
  return `- \`${syntax}\` · ${categories.join(', ')}${refusal ? ' · always refused' : ''}\n`;
}

it('keeps the command reference current', async () => {
  const runnable = COMMANDS.all.filter((one) => !one.subcommands || one.accepts(1));
  const sections = [...new Set(runnable.map(({ group }) => group))].map((group) => {
    const members = runnable
      .filter((one) => one.group === group)
      .toSorted((a, b) => (a.syntax < b.syntax ? -1 : 1));
    return `## ${TITLES[group] ?? group[0].toUpperCase() + group.slice(1)}\n\n${members.map(line).join('')}`;
  });
  await expect([INTRODUCTION, ...sections].join('\n')).toMatchFileSnapshot('../../../docs/commands.md');
});
