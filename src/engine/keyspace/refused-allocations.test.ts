/** Commands that replace a whole value or database, with each of their allocations refused in turn. */
import { afterEach, describe, expect, test, vi } from 'vitest';
import {
  contentsOf,
  embeddedEngine,
  numbered,
  type EmbeddedEngine,
} from '../../../test/support/embedded-engine.ts';
import type { Argument } from '../../core/backend.ts';
import { Arena, OutOfMemoryError } from '../memory/arena.ts';

afterEach(() => vi.restoreAllMocks());

/** Refuses every allocation after the next few. */
function refuseAfter(granted: number) {
  const allocate = Reflect.get(Arena.prototype, 'allocate');
  let left = granted;
  return vi.spyOn(Arena.prototype, 'allocate').mockImplementation(function (this: Arena, size) {
    if (left-- <= 0) throw new OutOfMemoryError();
    return allocate.call(this, size);
  });
}

async function filledStore(size: number) {
  const store = embeddedEngine();
  const { call } = store;
  const members = numbered('member'.repeat(10), size);
  const pairs = members.flatMap((member, id) => [id, member]);
  await call('ZADD', 'zset', ...pairs);
  await call('HSET', 'hash', ...pairs);
  await call('SADD', 'set', ...members);
  await call('RPUSH', 'list', ...members);
  await call('SADD', 'few', members[0]);
  await call('SET', 'result', 'old');
  return store;
}

/** Grants one more allocation each time, until the command succeeds. Until then nothing may change. */
async function runStarved(store: EmbeddedEngine, command: Argument[]) {
  const { call, clock, engine } = store;
  const before = await contentsOf(store);
  await clock.advance(1);
  const { usedBytes } = engine.keyspace;
  for (let granted = 0; ; granted++) {
    const refusal = refuseAfter(granted);
    const reply = await call(...command).catch((error: Error) => error);
    refusal.mockRestore();
    if (!(reply instanceof Error)) return { refusals: granted };
    expect(reply.message).toMatch(/^OOM /);
    await clock.advance(1);
    expect(engine.keyspace.usedBytes).toBe(usedBytes);
    expect(await contentsOf(store)).toEqual(before);
  }
}

describe.each([10, 140])('with collections of %i members', (size) => {
  test.each([
    ['ZUNIONSTORE', 'result', 2, 'zset', 'set'],
    ['ZINTERSTORE', 'result', 2, 'zset', 'set'],
    ['ZDIFFSTORE', 'result', 2, 'zset', 'few'],
    ['SDIFF', 'set', 'few'],
  ])('%s leaves nothing half made', async (...command) => {
    expect((await runStarved(await filledStore(size), command)).refusals).toBeGreaterThan(0);
  });

  test.each(['zset', 'set', 'hash', 'list'])('RESTORE of a %s leaves nothing half made', async (key) => {
    const store = await filledStore(size);
    const payload = (await store.backend.callBytes(['DUMP', key])) as Buffer;
    const { refusals } = await runStarved(store, ['RESTORE', 'result', 0, payload, 'REPLACE']);
    expect(refusals).toBeGreaterThan(0);
    const contents = await contentsOf(store);
    expect(contents.result).toEqual(contents[key]);
  });
});

test.each([
  ['no snapshot', undefined],
  ['a snapshot', { abandon() {} }],
])('FLUSHALL empties every database or none, with %s under way', async (_, snapshot) => {
  const store = await filledStore(140);
  store.engine.keyspace.snapshot = snapshot;
  expect((await runStarved(store, ['FLUSHALL'])).refusals).toBeGreaterThan(1);
  expect(await store.call('DBSIZE')).toBe(0);
});
