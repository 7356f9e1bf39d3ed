import { expect, it } from 'vitest';
import { Histogram } from './histogram.ts';

it('gives percentiles at most 9% too high, and shares by powers of two', () => {
  const histogram = new Histogram();
  for (let us = 1; us <= 1024; us++) histogram.add(us);
  for (const percent of [10, 50, 75, 99]) {
    const ratio = histogram.percentileUs(percent) / Math.ceil(10.24 * percent);
    expect(ratio).toBeGreaterThanOrEqual(1);
    expect(ratio).toBeLessThan(1.091);
  }
  expect([...histogram.cumulativeShares()]).toEqual(
    Array.from({ length: 11 }, (_, power) => [2 ** power, 2 ** power / 1024]),
  );
});
