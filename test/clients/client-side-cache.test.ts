import { BasicClientSideCache, createClient } from 'redis';
import { expect, it, onTestFinished, vi } from 'vitest';
import { serve } from '../../src/server/index.ts';
import { manualClock } from '../../src/testing/index.ts';

async function setUp() {
  const clock = manualClock();
  const server = await serve({ port: 0, clock });
  const cache = new BasicClientSideCache();
  const client = await createClient({ url: server.url, RESP: 3, clientSideCache: cache }).connect();
  onTestFinished(() => {
    client.destroy();
    return server.close();
  });
  return { clock, cache, client, store: server.store };
}

it.each([
  ['a write', ['SET', 'a', 'new'], 'new'],
  ['a script', ['EVAL', "redis.call('append', 'a', '!')", 0], 'old!'],
  ['FLUSHALL', ['FLUSHALL'], null],
  ['SWAPDB', ['SWAPDB', 0, 1], null],
  ['eviction', ['CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru', 'maxmemory', 1], null],
] as const)("drops node-redis's copy after %s", async (_cause, [name, ...args], value) => {
  const { cache, client, store } = await setUp();
  await store.call('SET', 'a', 'old');
  expect([await client.get('a'), await client.get('a')]).toEqual(['old', 'old']);
  expect(cache.stats().hitCount).toBe(1);
  await store.call(name, ...args);
  await store.call('PING');
  await vi.waitFor(async () => expect(await client.get('a')).toBe(value));
});

it('drops a copy when its key expires, with no command to find that out', async () => {
  const { clock, cache, client, store } = await setUp();
  await store.call('SET', 'a', 'old', 'EX', 60);
  await client.get('a');
  expect(cache.size()).toBe(1);
  await clock.advance('61s');
  await vi.waitFor(() => expect(cache.size()).toBe(0));
});

it('never lets the client keep more than the server remembers', async () => {
  const { clock, cache, client, store } = await setUp();
  await Promise.all(Array.from({ length: 10_000 }, (_, index) => client.get(`key:${index}`)));
  await store.call('CONFIG', 'SET', 'tracking-table-max-keys', 10);
  await clock.advance('1s');
  await client.get('one more');
  await vi.waitFor(() => expect(cache.size()).toBe(10));
  expect(await store.call('INFO', 'stats')).toContain(
    'tracking_total_keys:10\r\ntracking_total_items:10\r\n',
  );
});
