import { expect, test } from 'vitest';
import { bytes, emptyBlock } from '../../../test/support/storage.ts';
import { Arena } from '../memory/arena.ts';
import { PackedPairs } from '../memory/packed-pairs.ts';
import { Random } from '../memory/random.ts';
import { sample } from './sampling.ts';

test('each choice of three members out of six is as likely as any other', () => {
  const pairs = new PackedPairs(emptyBlock(new Arena()));
  for (const name of 'abcdef') pairs.set(bytes(name), bytes(''));
  const random = new Random(1);
  const counts = new Map<string, number>();
  for (let round = 0; round < 40_000; round++) {
    let chosen = '';
    sample(pairs, random, 3, (member) => (chosen += member.text()));
    counts.set(chosen, (counts.get(chosen) ?? 0) + 1);
  }
  expect([...counts.keys()].map(({ length }) => length)).toEqual(Array(20).fill(3));
  for (const count of counts.values()) expect(Math.abs(count - 2000)).toBeLessThan(180);
});
