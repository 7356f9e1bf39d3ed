import { expect, it } from 'vitest';
import { formatExponent, formatFixed, numberToString, parseNumber } from './numbers.ts';

it.each([
  [0, '0'],
  [-0, '-0'],
  [1 / 3, '0.33333333333333'],
  [99_999_999_999_999, '99999999999999'],
  [1e14, '1e+14'],
  [100_000_000_000_005, '1e+14'],
  [100_000_000_000_015, '1.0000000000002e+14'],
  [0.00001, '1e-05'],
  [-Infinity, '-inf'],
])('prints %d as %s', (value, text) => {
  expect(numberToString(value)).toBe(text);
});

it('rounds ties to even', () => {
  expect([0.5, 1.5, 2.5, 9.5].map((value) => formatFixed(value, 0))).toEqual(['0', '2', '2', '10']);
  expect([formatFixed(0.125, 2), formatExponent(25, 0), formatExponent(9.5, 0)]).toEqual([
    '0.12',
    '2e+01',
    '1e+01',
  ]);
});

it.each([
  [' 12\t', 12],
  ['0x.8p1', 1],
  ['-Infinity', -Infinity],
  ['5.', 5],
  ['', undefined],
  ['1e', undefined],
  ['0b1', undefined],
  ['1 2', undefined],
])('reads %j as %s', (text, value) => {
  expect(parseNumber(text)).toBe(value);
});
