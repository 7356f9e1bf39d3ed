import { expect, it } from 'vitest';
import { Rate } from './rate.ts';

/** Samples every 10 ms while a counter grows by 1,000 a second. Returns its new total. */
function work(rate: Rate, fromMs: number, toMs: number, total: number): number {
  for (let atMs = fromMs + 10; atMs <= toMs; atMs += 10) rate.sample(atMs, (total += 10));
  return total;
}

it('gives a steady rate, and falls to zero after the work stops', () => {
  const rate = new Rate();
  const total = work(rate, 0, 5000, 0);
  expect(rate.perSecond(5000, total)).toBeCloseTo(1000);
  expect(rate.perSecond(5800, total)).toBeCloseTo(500);
  expect(rate.perSecond(6600, total)).toBe(0);
});

it('is not diluted by a long silence before the work', () => {
  const rate = new Rate();
  rate.sample(0, 0);
  expect(rate.perSecond(3_600_800, work(rate, 3_600_000, 3_600_800, 0))).toBeCloseTo(500, -2);
});

it('starts again when the clock goes back', () => {
  const rate = new Rate();
  expect(rate.perSecond(1000, work(rate, 0, 5000, 0))).toBe(0);
});
