import { expect, test } from 'vitest';
import { embeddedEngine } from '../../../test/support/embedded-engine.ts';
import { manualClock } from '../../testing/index.ts';
import { Random } from '../memory/random.ts';

test('a key lives through its last millisecond, and then goes with no lookup', async () => {
  const { call, clock } = embeddedEngine();
  await call('SET', 'key', 'value', 'PX', 100);
  await clock.advance(100);
  expect(await call('GET', 'key')).toBe('value');
  await clock.advance(1);
  expect(await call('DBSIZE')).toBe(0);
});

test('exactly the overdue keys go, however deadlines are moved and values resized', async () => {
  const { call, clock, engine } = embeddedEngine();
  const emptyBytes = engine.keyspace.arena.usedBytes;
  const random = new Random(1);
  const deadlines = new Map<string, number>();
  for (let round = 0; round < 40; round++) {
    for (let step = 0; step < 800; step++) {
      const key = `key${random.below(12_000)}`;
      const deadline = clock.nowMs() + 10 * (1 + random.below(60));
      const value = 'x'.repeat(random.below(300));
      const choice = deadlines.has(key) ? random.below(6) : 0;
      if (choice === 0) await call('SET', key, value, 'PXAT', deadline);
      if (choice === 1) await call('PEXPIREAT', key, deadline);
      if (choice <= 1) deadlines.set(key, deadline);
      if (choice === 2) await call('APPEND', key, value);
      if (choice === 3) await call('SET', key, value, 'KEEPTTL');
      if (choice === 4 && (await call('PERSIST', key))) deadlines.set(key, Infinity);
      if (choice === 5 && (await call('DEL', key))) deadlines.delete(key);
    }
    await clock.advance(15);
    for (const [key, deadline] of deadlines) if (deadline < clock.nowMs()) deadlines.delete(key);
    expect(await call('DBSIZE')).toBe(deadlines.size);
  }
  for (const [key, deadline] of deadlines) {
    expect(await call('PEXPIRETIME', key)).toBe(deadline === Infinity ? -1 : deadline);
    await call('DEL', key);
  }
  expect(engine.keyspace.arena.usedBytes).toBe(emptyBytes);
});

test('overdue keys do not pile up under a caller that never lets a timer run', async () => {
  let nowMs = 1_800_000_000_000;
  const { call } = embeddedEngine({}, { ...manualClock(), nowMs: () => nowMs });
  for (let id = 0; id < 20_000; id++, nowMs++) await call('SET', `key${id}`, 'value', 'PX', 10);
  expect(await call('DBSIZE')).toBeLessThan(300);
});

test('time stands still within a transaction', async () => {
  let nowMs = 1_800_000_000_000;
  const { backend } = embeddedEngine({}, { ...manualClock(), nowMs: () => (nowMs += 1000) });
  const connection = await backend.lease();
  for (const command of [['MULTI'], ['SET', 'key', 'value', 'PX', 5], ['GET', 'key'], ['PTTL', 'key']]) {
    await connection.call(command);
  }
  expect(await connection.call(['EXEC'])).toEqual(['OK', 'value', 5]);
  expect(await connection.call(['GET', 'key'])).toBeNull();
});

test('a deadline past 2^53 is kept exactly', async () => {
  const { call } = embeddedEngine();
  await call('SET', 'key', 'value', 'PXAT', 2n ** 63n - 1n);
  await call('APPEND', 'key', 'x'.repeat(1000));
  expect(await call('PEXPIRETIME', 'key')).toBe(2n ** 63n - 1n);
});
