import { describe, expect, it, vi } from 'vitest';
import { contentsOf, embeddedEngine, numbered } from '../../../test/support/embedded-engine.ts';
import { MOST_GATHERED } from './gathering.ts';

vi.mock('../../heap.ts', () => ({
  heapCapacityBytes: () => 640_000,
  heapUsedBytes: () => 0,
  collectGarbage: () => {},
}));

vi.mock('../../resp/heap-limits.ts', () => ({ LARGEST_VALUE_REPLY_BYTES: Infinity }));

const names = numbered('m', MOST_GATHERED * 30);
const sorted = (reply: unknown) => (reply as string[]).toSorted();

describe('with more items than a command may hold', () => {
  it('KEYS, SINTER, SDIFF and LPOS give them all', async () => {
    const { call } = embeddedEngine();
    await call('MSET', ...names.flatMap((name) => [name, 1]));
    expect(sorted(await call('KEYS', '*'))).toEqual(sorted(names));
    await call('SADD', 'set', ...names);
    expect(sorted(await call('SINTER', 'set', 'set'))).toEqual(sorted(names));
    await call('SADD', 'half', ...names.slice(0, 3000));
    expect(sorted(await call('SDIFF', 'set', 'half'))).toEqual(sorted(names.slice(3000)));
    await call('RPUSH', 'list', ...names.map(() => 'same'));
    expect(await call('LPOS', 'list', 'same', 'COUNT', 0)).toEqual([...names.keys()]);
  });

  it('ZUNIONSTORE and ZINTERSTORE put them all in order', async () => {
    const { call } = embeddedEngine();
    const scoreOf = (name: string) => Number(name.slice(1)) % 7;
    await call('ZADD', 'scores', ...names.flatMap((name) => [scoreOf(name), name]));
    await call('SADD', 'set', ...names);
    const expected = sorted(names)
      .toSorted((left, right) => scoreOf(left) - scoreOf(right))
      .flatMap((name) => [name, String(scoreOf(name) + 1)]);
    for (const command of ['ZUNIONSTORE', 'ZINTERSTORE']) {
      expect(await call(command, 'result', 2, 'scores', 'set')).toBe(names.length);
      expect(await call('ZRANGE', 'result', 0, -1, 'WITHSCORES')).toEqual(expected);
    }
  });

  it('a scan takes several pages', async () => {
    const { call } = embeddedEngine();
    await call('SADD', 'set', ...names);
    const found: string[] = [];
    let cursor = '0';
    do {
      const [next, page] = (await call('SSCAN', 'set', cursor, 'COUNT', 1e9)) as [string, string[]];
      expect(page.length).toBeLessThan(MOST_GATHERED * 2);
      found.push(...page);
      cursor = next;
    } while (cursor !== '0');
    expect(sorted(found)).toEqual(sorted(names));
  });

  it.each([MOST_GATHERED + 1, 5000, 1e9])('SPOP %d removes and journals what it gives', async (count) => {
    const embedded = embeddedEngine();
    const { call, engine } = embedded;
    await call('SADD', 'set', ...names);
    const journaled: string[] = [];
    engine.journal.follow((unit) => journaled.push(...unit.text().match(/m\d+/g)!));
    const popped = (await call('SPOP', 'set', count)) as string[];
    expect(popped).toHaveLength(Math.min(count, names.length));
    expect(sorted(journaled)).toEqual(sorted(popped));
    expect(sorted([...popped, ...((await call('SMEMBERS', 'set')) as string[])])).toEqual(sorted(names));
    expect(Object.keys(await contentsOf(embedded))).toEqual(count < names.length ? ['set'] : []);
  });

  it('XREADGROUP leaves the rest for later, and XPENDING lists them all', async () => {
    const { call } = embeddedEngine();
    await call('XGROUP', 'CREATE', 's', 'g', 0, 'MKSTREAM');
    for (let left = MOST_GATHERED + 5; left > 0; left--) await call('XADD', 's', '*', 'a', 1);
    for (const count of [MOST_GATHERED, 5]) {
      const [[, entries]] = (await call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 's', '>')) as string[][];
      expect(entries).toHaveLength(count);
    }
    expect(await call('XPENDING', 's', 'g', '-', '+', 1e9)).toHaveLength(MOST_GATHERED + 5);
  });

  it('SORT is refused', async () => {
    const { call } = embeddedEngine();
    await call('RPUSH', 'list', ...names);
    await expect(call('SORT', 'list', 'ALPHA')).rejects.toThrow('would not fit in the JavaScript heap');
  });
});

it('refuses more streams, groups and consumers once they fill their share of the heap', async () => {
  const { call } = embeddedEngine();
  await call('XGROUP', 'CREATE', 's', 'g', 0, 'MKSTREAM');
  const filling = async () => {
    for (const name of names) await call('XADD', name, '*', 'a', 1);
  };
  await expect(filling()).rejects.toThrow(/^OOM .* heap/);
  await expect(call('XGROUP', 'CREATE', 's', 'other', 0)).rejects.toThrow(/^OOM/);
  await expect(call('XGROUP', 'CREATECONSUMER', 's', 'g', 'c')).rejects.toThrow(/^OOM/);
  await expect(call('COPY', 's', 'copy')).rejects.toThrow(/^OOM/);

  expect(await call('XADD', 's', '1-1', 'a', 1)).toBe('1-1');
  expect(await call('SADD', 'set', ...names)).toBe(names.length);
  await call('DEL', ...names);
  expect(await call('COPY', 's', 'copy')).toBe(1);
});
