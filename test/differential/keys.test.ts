import { expect, it } from 'vitest';
import { keyspace } from './families/keys.ts';
import { findDifference } from './harness/sequence.ts';
import { describeAgainstRedis, describeFamily } from './harness/suite.ts';

describeFamily('keys', keyspace);

describeAgainstRedis('KEYS', (sides) => {
  it.each([1000, 1001])('agrees on a pattern with %i stars', async (stars) => {
    const patterns = ['*?', '**a', '?*'].map((piece) => piece.repeat(stars));
    const commands = [['SET', 'a'.repeat(3000), '1'], ...patterns.map((pattern) => ['KEYS', pattern])];
    const steps = commands.map((command) => ({ command }));
    expect(await findDifference(sides, { protocol: 2, config: {}, steps })).toBeUndefined();
  });
});
