import { expect, it } from 'vitest';
import { durationMs } from './options.ts';

it.each([
  [100.5, 101],
  [0.4, 1],
  ['10s', 10_000],
  ['1.1h', 3_960_000],
  ['0.5ms', 1],
  ['30 days', 2_592_000_000],
])('reads the duration %j', (given, expected) => {
  expect(durationMs('ttl', given)).toBe(expected);
});

it.each([0, -1, NaN, Infinity, '', '0s', '-5s', 'soon', '101y', undefined, null, 5n])(
  'refuses %s by name',
  (given) => {
    expect(() => durationMs('ttl', given)).toThrow(/^ttl must be a positive duration/);
  },
);
