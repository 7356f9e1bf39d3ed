import { expect, it } from 'vitest';
import { slotOf } from '../backends/redis/slots.ts';
import { escapedName, hashId, idText, ShardedKeys } from './keys.ts';

const keyOf = (prefix: string, name: string, id: string) =>
  new ShardedKeys(escapedName('prefix', prefix), 'limiter', escapedName('name', name), 's1000').key(
    id,
    hashId(id),
  );

// The hashes are from Python's zlib.crc32.
it.each([
  ['user-42', 0x7d06b873, '03'],
  ['7', 0x6abf4a82, '02'],
  ['', 0x0, '00'],
  ['用户', 0x1deaa2dd, '61'],
  ['😀', 0x54db544, '20'],
  ['é', 0xe048d3e, '62'],
])('hashes %j as UTF-8', (id, hash, shard) => {
  expect(hashId(id) >>> 0).toBe(hash);
  expect(keyOf('rs', 'likes', id)).toBe(`rs:limiter:{likes:${shard}}:s1000:${id}`);
});

it('keeps its own braces first, whatever the prefix, the name and the id hold', () => {
  expect(keyOf('a:{b}', '}%7D:{', '{c}')).toMatch(/^a:%7Bb%7D:limiter:\{%7D%257D:%7B:\d+\}:s1000:\{c\}$/);
});

it('spreads ids evenly over the shards', () => {
  const counts = Array.from({ length: 16 }, () => 0);
  for (let id = 0; id < 16_000; id++) counts[hashId(`user:${id}`) & 15]++;
  expect(Math.min(...counts)).toBeGreaterThan(900);
});

it.each(['a', 'likes', '用户', 'x'.repeat(100)])(
  "puts a shard of %j in each sixteenth of a Cluster's slots",
  (name) => {
    const sixteenths = Array.from({ length: 200 }, (_, id) => slotOf(keyOf('rs', name, String(id))) >> 10);
    expect(new Set(sixteenths).size).toBe(16);
  },
);

it.each([undefined, null, 1.5, NaN, 2 ** 53, {}, '\ud800', 'x'.repeat(8193)])(
  'refuses id number %#',
  (id) => {
    expect(() => idText('key', id)).toThrow(/^key /);
  },
);
