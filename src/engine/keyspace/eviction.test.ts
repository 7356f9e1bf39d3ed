import { expect, test } from 'vitest';
import { embeddedEngine, numbered, type EmbeddedEngine } from '../../../test/support/embedded-engine.ts';

const LIMIT = 300_000;
const VALUE = 'x'.repeat(100);
const OOM = "OOM command not allowed when used memory > 'maxmemory'.";

const limited = (policy: string, more = {}) =>
  embeddedEngine({ maxmemory: LIMIT, 'maxmemory-policy': policy, ...more });

async function fill({ call }: EmbeddedEngine, keys: string[], ...options: (string | number)[]) {
  for (const key of keys) await call('SET', key, VALUE, ...options);
}

test('noeviction refuses what needs memory, and still reads and deletes', async () => {
  const store = limited('noeviction');
  await expect(fill(store, numbered('key', 5000))).rejects.toThrow(OOM);
  expect(await store.call('GET', 'key0')).toBe(VALUE);
  expect(await store.call('DEL', ...numbered('key', 100))).toBe(100);
  expect(await store.call('SET', 'another', VALUE)).toBe('OK');
});

test.each([
  'allkeys-lru',
  'allkeys-lfu',
  'allkeys-random',
  'volatile-lru',
  'volatile-lfu',
  'volatile-random',
  'volatile-ttl',
])('%s stays at the limit and counts what it evicts', async (policy) => {
  const store = limited(policy);
  await fill(store, numbered('key', 10_000), 'EX', 1000);
  const kept = (await store.call('DBSIZE')) as number;
  expect(store.engine.keyspace.usedBytes).toBeLessThanOrEqual(LIMIT);
  expect(store.engine.keyspace.usedBytes).toBeGreaterThan(LIMIT * 0.99);
  expect(await store.call('INFO', 'stats')).toContain(`evicted_keys:${10_000 - kept}\r\n`);
});

test.each(['volatile-lru', 'volatile-lfu', 'volatile-random', 'volatile-ttl'])(
  '%s never takes a key with no deadline',
  async (policy) => {
    const store = limited(policy);
    await fill(store, numbered('kept', 500));
    for (const key of numbered('persisted', 300)) {
      await fill(store, numbered(`${key}:`, 20), 'EX', 1000);
      await store.call('SET', key, VALUE, 'EX', 5000);
      await store.call('PERSIST', key);
    }
    const persisted = await store.call('EXISTS', ...numbered('persisted', 300));
    await expect(fill(store, numbered('more', 5000))).rejects.toThrow(OOM);
    expect(await store.call('EXISTS', ...numbered('kept', 500))).toBe(500);
    expect(await store.call('EXISTS', ...numbered('persisted', 300))).toBe(persisted);
  },
);

test('volatile-ttl takes the soonest deadlines, across databases', async () => {
  const store = limited('volatile-ttl');
  await fill(store, numbered('late', 500), 'EX', 10);
  for (const key of numbered('late', 500)) await store.call('EXPIRE', key, 9000);
  await store.call('SWAPDB', 0, 1);
  await fill(store, numbered('soon', 5000), 'EX', 1000);
  await store.call('SWAPDB', 0, 1);
  expect(await store.call('DBSIZE')).toBe(500);
});

test('LRU keeps the keys that were used lately', async () => {
  const store = limited('allkeys-lru');
  const hot = numbered('hot', 200);
  await fill(store, hot);
  for (let round = 0; round < 50; round++) {
    await fill(store, numbered(`cold${round}:`, 200));
    await store.clock.advance(20);
    await store.call('MGET', ...hot);
  }
  expect(await store.call('EXISTS', ...hot)).toBeGreaterThan(195);
});

test('LFU keeps the keys that were used often, until their counts have decayed', async () => {
  const store = limited('allkeys-lfu');
  const hot = numbered('hot', 200);
  await fill(store, hot);
  for (let round = 0; round < 30; round++) await store.call('MGET', ...hot);
  await fill(store, numbered('cold', 10_000));
  expect(await store.call('EXISTS', ...hot)).toBe(200);
  await store.clock.advance('1h');
  expect(await store.call('OBJECT', 'FREQ', 'hot0')).toBe(0);
  await fill(store, numbered('later', 10_000));
  expect(await store.call('EXISTS', ...hot)).toBe(0);
});

test('lowering the limit evicts in the background', async () => {
  const store = limited('allkeys-random', { maxmemory: 0 });
  await fill(store, numbered('key', 20_000));
  await store.call('CONFIG', 'SET', 'maxmemory', LIMIT);
  await store.clock.advance(1);
  expect(store.engine.keyspace.usedBytes).toBeLessThanOrEqual(LIMIT);
});

test('a value that is still being freed costs no other key its place', async () => {
  const store = limited('allkeys-random', { maxmemory: 0 });
  await fill(store, numbered('key', 500));
  await store.call('SADD', 'large', ...numbered('member', 50_000));
  await store.call('DEL', 'large');
  await store.call('CONFIG', 'SET', 'maxmemory', LIMIT);
  await store.clock.advance(1);
  expect(await store.call('DBSIZE')).toBe(500);
});

test('a transaction that needs memory is refused whole', async () => {
  const store = limited('noeviction');
  const connection = await store.backend.lease();
  for (const command of [['MULTI'], ['DEL', 'key0'], ['SET', 'key', VALUE]]) await connection.call(command);
  await expect(fill(store, numbered('key', 5000))).rejects.toThrow(OOM);
  await expect(connection.call(['EXEC'])).rejects.toThrow(
    `EXECABORT Transaction discarded because of: ${OOM}`,
  );
  expect(await store.call('EXISTS', 'key0')).toBe(1);
});
