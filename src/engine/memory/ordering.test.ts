import { expect, test } from 'vitest';
import { forEachSeed } from '../../../test/support/storage.ts';
import { lightestFirst } from './ordering.ts';

test('gives the start of a stable sort, whatever the limit', () => {
  forEachSeed(200, (random) => {
    const weights = Float64Array.from({ length: random.below(400) }, () => random.below(60) - 30);
    const limit = [0, 1, weights.length, Infinity][random.below(12)] ?? random.below(120);
    const sorted = (tie: number) =>
      [...weights.keys()].toSorted((a, b) => weights[a] - weights[b] || (a - b) * tie).slice(0, limit);
    expect([...lightestFirst(weights, limit)]).toEqual(sorted(1));
    expect([...lightestFirst(weights, limit, (a, b) => b - a)]).toEqual(sorted(-1));
  });
});
