/** Commands that change more than they announce, stop halfway or read a table's order must still repeat exactly. */
import { expect, it } from 'vitest';
import { embeddedEngine, numbered, type EmbeddedEngine } from '../../../test/support/embedded-engine.ts';

/** Short words with no line breaks make the journal simple to read. */
function record({ engine }: EmbeddedEngine): string[][] {
  const commands: string[][] = [];
  engine.journal.follow((unit) => {
    for (const command of unit
      .text()
      .split(/^\*\d+\r\n/m)
      .slice(1)) {
      commands.push(command.split('\r\n').filter((_, index) => index % 2 === 1));
    }
  });
  return commands;
}

const members = numbered('m', 300);
/** Its runs cover only the first half of the registers. */
const HALF_A_SKETCH = `HYLL\x01${'\0'.repeat(11)}\x5f\x7f`;

it.each<[string, (string | number)[][], string[]]>([
  [
    'padding for a write that failed',
    [['BITFIELD', 'k', 'OVERFLOW', 'FAIL', 'SET', 'u2', 80, 9]],
    ['GET', 'k'],
  ],
  [
    'a cached count',
    [
      ['PFADD', 'k', ...members],
      ['PFCOUNT', 'k'],
    ],
    ['GET', 'k'],
  ],
  [
    'a change of form',
    [
      ['PFADD', 'k', 'a'],
      ['PFDEBUG', 'TODENSE', 'k'],
    ],
    ['GET', 'k'],
  ],
  [
    'elements before damage',
    [['SET', 'k', HALF_A_SKETCH], ...members.slice(0, 9).map((one) => ['PFADD', 'k', one, ...members])],
    ['GET', 'k'],
  ],
  ['a filter that grows', [['BF.MADD', 'k', ...members]], ['GET', 'k']],
  [
    'a filter that fills',
    [['BF.INSERT', 'k', 'CAPACITY', 5, 'NONSCALING', 'ITEMS', ...members]],
    ['GET', 'k'],
  ],
  [
    'ties in a set',
    [
      ['SADD', 's', ...members],
      ['SORT', 's', 'BY', 'w:*', 'ALPHA', 'STORE', 'k'],
    ],
    ['LRANGE', 'k', '0', '-1'],
  ],
])('repeats %s', async (_title, commands, read) => {
  const primary = embeddedEngine();
  const follower = embeddedEngine();
  // The follower's tables are then keyed differently.
  await follower.call('SADD', 'other', ...members);
  const journal = record(primary);
  const errors: string[] = [];
  for (const command of commands)
    await primary.call(...command).catch((error: Error) => errors.push(error.message));
  expect(errors.filter((message) => !message.includes('INVALIDOBJ'))).toEqual([]);
  for (const command of journal) await follower.call(...command);
  const value = await primary.backend.callBytes(read);
  expect((value as Buffer).length).toBeGreaterThan(10);
  expect(await follower.backend.callBytes(read)).toEqual(value);
});
