/** What a whole iteration and a long run of random picks promise. Redis runs too, to show that it promises them. */
import { describe, expect, it } from 'vitest';
import type { Argument } from '../support/resp-client.ts';
import { leavesOf } from './harness/checks.ts';
import { withFreshState } from './harness/servers.ts';
import { describeAgainstRedis } from './harness/suite.ts';

interface Collection {
  add: (name: string) => Argument[];
  remove: (name: string) => Argument[];
  scan: Argument[];
  /** How many strings of a page make an element. */
  width: number;
  picks: Argument[][];
}

const COLLECTIONS: Record<string, Collection> = {
  keys: {
    add: (name) => ['SET', name, 1],
    remove: (name) => ['DEL', name],
    scan: ['SCAN'],
    width: 1,
    picks: [['RANDOMKEY']],
  },
  'a hash': {
    add: (name) => ['HSET', 'c', name, 1],
    remove: (name) => ['HDEL', 'c', name],
    scan: ['HSCAN', 'c'],
    width: 2,
    picks: [[], [3], [-3]].map((count) => ['HRANDFIELD', 'c', ...count]),
  },
  'a set': {
    add: (name) => ['SADD', 'c', name],
    remove: (name) => ['SREM', 'c', name],
    scan: ['SSCAN', 'c'],
    width: 1,
    picks: [[], [3], [-3]].map((count) => ['SRANDMEMBER', 'c', ...count]),
  },
  'a sorted set': {
    add: (name) => ['ZADD', 'c', name.length, name],
    remove: (name) => ['ZREM', 'c', name],
    scan: ['ZSCAN', 'c'],
    width: 2,
    picks: [[], [3], [-3]].map((count) => ['ZRANDMEMBER', 'c', ...count]),
  },
};

const names = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);

describeAgainstRedis('iteration and random picks', (sides) => {
  describe.each(['ours', 'theirs'] as const)('%s', (which) => {
    describe.each(Object.entries(COLLECTIONS))('on %s', (_, { add, remove, scan, width, picks }) => {
      it.each(['grows', 'shrinks'])('a scan finds all that stays, in pages, while it %s', (change) =>
        withFreshState(sides[which], {}, async (connect) => {
          const client = await connect(2);
          const staying = names('stay', 600);
          const passing = names('pass', 8000);
          await client.pipeline([...staying, ...(change === 'shrinks' ? passing : [])].map(add));
          const changes = passing.map(change === 'grows' ? add : remove);
          const seen = new Set<string>();
          let cursor = '0';
          do {
            const [next, page] = (await client.call(...scan, cursor, 'COUNT', 20)).items;
            expect(page.items.length / width).toBeLessThan(200);
            for (let index = 0; index < page.items.length; index += width) seen.add(page.items[index].text!);
            await client.pipeline(changes.splice(0, 500));
            cursor = next.text!;
          } while (cursor !== '0');
          expect(staying.filter((name) => !seen.has(name))).toEqual([]);
          expect([...seen].filter((name) => !/^(stay|pass)\d+$/.test(name))).toEqual([]);
        }),
      );

      it.each(['1', 'short', 'long'.repeat(20)])('random picks reach every element named like %s', (prefix) =>
        withFreshState(sides[which], {}, async (connect) => {
          const client = await connect(2);
          const members = names(prefix, 12);
          await client.pipeline(members.map(add));
          for (const pick of picks) {
            const replies = await client.pipeline(Array.from({ length: 1000 }, () => pick));
            expect(new Set(replies.flatMap(leavesOf))).toEqual(new Set(members));
          }
        }),
      );
    });
  });
});
