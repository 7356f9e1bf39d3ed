import { expect, test } from 'vitest';
import { contentsOf, embeddedEngine, numbered } from '../../../test/support/embedded-engine.ts';

const MEGABYTE = 2 ** 20;
const PADDING = 'x'.repeat(1000);

test('pages are given back after most of the data has gone, and the rest is unchanged', async () => {
  const store = embeddedEngine();
  const { call, clock, engine } = store;
  const names = numbered('name', 12_000);
  for (const [id, name] of names.entries()) {
    await call('SET', name, name + PADDING, 'EX', 1000 + id);
    await call('HSET', 'hash', name, name + PADDING);
    await call('ZADD', 'zset', id % 100, name + PADDING);
    await call('RPUSH', `list${id % 20}`, name + PADDING);
  }
  const fullBytes = engine.keyspace.arena.heldBytes;
  for (const name of names.filter((_, id) => id % 20 !== 0)) {
    await call('DEL', name);
    await call('HDEL', 'hash', name);
    await call('ZREM', 'zset', name + PADDING);
  }
  await call('DEL', ...numbered('list', 20).slice(1));
  await clock.advance(1);
  expect(engine.keyspace.arena.heldBytes).toBeLessThan(fullBytes / 3);

  const before = await contentsOf(store);
  await call('MEMORY', 'PURGE');
  await clock.advance(1);
  expect(engine.keyspace.arena.heldBytes - engine.keyspace.arena.usedBytes).toBeLessThan(2 * MEGABYTE);
  expect(await contentsOf(store)).toEqual(before);
  expect(await call('GET', 'name40')).toBe(`name40${PADDING}`);
  expect(await call('ZRANK', 'zset', `name0${PADDING}`)).toBe(0);
  await clock.advance('1d');
  expect(await call('DBSIZE')).toBe(3);
});

test('a compaction waits while the data is being emptied, and then needs no command to start it', async () => {
  const { call, clock, engine } = embeddedEngine();
  const { arena } = engine.keyspace;
  const names = numbered('name', 30_000);
  for (const [id, name] of names.entries()) await call('ZADD', 'queue', id % 10, name + PADDING);
  for (let popped = 0; popped < 21_000; popped++) {
    if (popped % 1000 === 0) await clock.advance(50);
    await call('ZPOPMIN', 'queue');
  }
  expect(arena.heldBytes - arena.usedBytes).toBeGreaterThan(20 * MEGABYTE);
  await clock.advance(400);
  expect(arena.heldBytes - arena.usedBytes).toBeLessThan(2 * MEGABYTE);
  expect(await call('ZCARD', 'queue')).toBe(9000);
});

test('it stops waiting once the data grows again, even on a clock that stands still', async () => {
  const { call, clock, engine } = embeddedEngine();
  const names = numbered('name', 12_000);
  for (const name of names.slice(0, 2000)) await call('SET', name, PADDING);
  for (const batch of [names.slice(0, 300), names.slice(300, 600)]) {
    await clock.advance(100);
    for (const name of batch) await call('DEL', name);
  }
  for (const length of [1300, 1700, 2200]) {
    for (const name of names) await call('SET', name + length, 'x'.repeat(length));
    for (const name of names.filter((_, id) => id % 20 !== 0)) await call('DEL', name + length);
  }
  expect(engine.keyspace.arena.heldBytes).toBeLessThan(25 * MEGABYTE);
});

test('a flushed database and a large deleted value are freed in the background', async () => {
  const { call, clock, engine } = embeddedEngine();
  await call('SET', 'elsewhere', 'value');
  await call('MOVE', 'elsewhere', 1);
  const startBytes = engine.keyspace.usedBytes;
  for (const key of numbered('set', 3)) await call('SADD', key, ...numbered('member', 20_000));
  for (const key of numbered('key', 20_000)) await call('SET', key, 'value', 'EX', 100);
  await call('DEL', 'set0');
  await call('FLUSHDB');
  expect(await call('DBSIZE')).toBe(0);
  await clock.advance(1);
  expect(engine.keyspace.usedBytes).toBe(startBytes);
});
