import { expect, it } from 'vitest';
import { escapedName, hashId, idText, ShardedKeys } from './keys.ts';

const keyOf = (prefix: string, name: string, id: string) =>
  new ShardedKeys(escapedName('prefix', prefix), 'limiter', escapedName('name', name), 's1000').key(
    id,
    hashId(id),
  );

// The hashes are from Python's zlib.crc32.
it.each([
  ['user-42', 0x7d06b873, 19],
  ['7', 0x6abf4a82, 2],
  ['', 0x0, 0],
  ['用户', 0x1deaa2dd, 29],
  ['😀', 0x54db544, 4],
  ['é', 0xe048d3e, 30],
])('hashes %j as UTF-8', (id, hash, shard) => {
  expect(hashId(id) >>> 0).toBe(hash);
  expect(keyOf('rs', 'likes', id)).toBe(`rs:limiter:{likes:${shard}}:s1000:${id}`);
});

it('keeps its own braces first, whatever the prefix, the name and the id hold', () => {
  expect(keyOf('a:{b}', '}%7D:{', '{c}')).toMatch(/^a:%7Bb%7D:limiter:\{%7D%257D:%7B:\d+\}:s1000:\{c\}$/);
});

it('spreads ids evenly over the shards', () => {
  const counts = Array.from({ length: 32 }, () => 0);
  for (let id = 0; id < 32_000; id++) counts[hashId(`user:${id}`) & 31]++;
  expect(Math.min(...counts)).toBeGreaterThan(900);
});

it.each([undefined, null, 1.5, NaN, 2 ** 53, {}, '\ud800', 'x'.repeat(8193)])(
  'refuses id number %#',
  (id) => {
    expect(() => idText('key', id)).toThrow(/^key /);
  },
);
