import { expect, test } from 'vitest';
import { formatDouble } from '../bytes/double.ts';
import { Random } from '../engine/memory/random.ts';
import { shortDecimal } from './short-decimal.ts';

test('a number of up to three decimals has the digits that Grisu2 gives it', () => {
  const random = new Random(1);
  const wrong: number[] = [];
  for (let step = 0; step < 200_000; step++) {
    const thousandths =
      step < 20_000 ? step + 1 : Math.ceil(random.fraction() * 10 ** (1 + random.below(15)));
    const value = (step % 3 === 0 ? -thousandths : thousandths) / 1000;
    if (shortDecimal(value)?.text() !== formatDouble(value)) wrong.push(value);
  }
  expect(wrong).toEqual([]);
});

test('any other number is left to Grisu2', () => {
  const others = [-0, 0.0001, 0.1 + 0.2, 1e12 + 0.5, 2 ** 53, 5e-324, Infinity, -Infinity, NaN];
  expect(others.filter((value) => shortDecimal(value))).toEqual([]);
});
