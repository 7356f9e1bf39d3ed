// Failovers and moving slots. REDSTART_FUZZ_ROUNDS repeats them.

import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { slotOf } from '../../src/backends/redis/slots.ts';
import type { ConnectionEvent } from '../../src/index.ts';
import { openForTest } from '../support/backends.ts';
import { failureOf, freeze } from '../support/faults.ts';
import {
  failOver,
  groupForTest,
  moveSlot,
  PATIENTLY,
  primaryOf,
  replicasOf,
  startMovingSlot,
} from '../support/group-faults.ts';
import { hasGroup } from '../support/groups.ts';
import { alarms, ledger, mutex } from '../support/toy-patterns.ts';
import { NAMES, ROUNDS, startLoad } from './load.ts';

const SLOWLY = { timeout: 150_000, repeats: ROUNDS - 1 };
const TIMEOUT_MS = 2000;

describe.each(['sentinel', 'cluster'] as const)('on %s', (kind) => {
  it.skipIf(!hasGroup(kind))(
    'leaves a frozen primary, and then a killed one, under load',
    SLOWLY,
    async () => {
      const group = await groupForTest(kind);
      const store = await openForTest(group.url, { timeout: TIMEOUT_MS });
      const idle = await openForTest(group.url, { timeout: '30s' });
      const events: ConnectionEvent[] = [];
      store.onConnection((event) => events.push(event));
      const seen: unknown[] = [];
      await idle.onExpired('{a}order', (key) => seen.push(key));
      await idle.topic('a').subscribe((value) => seen.push(value));
      const held = await mutex(idle).acquire();
      const waiting = mutex(idle).acquire({ token: 'next' });
      await alarms(idle).set('bell', 1500);
      void alarms(idle).work();
      const load = startLoad(store, TIMEOUT_MS);
      await load.expectProgress();

      const first = await primaryOf(group, '{a}');
      const thaw = freeze(first);
      // Its deadline is far off, so it is answered only if the store looks for a new primary before that.
      expect(await ledger(idle, 'a}x').pay('during')).toBe(1);
      await vi.waitFor(
        () => expect(events).toContainEqual({ type: 'retired', address: `127.0.0.1:${first.port}` }),
        PATIENTLY,
      );
      thaw();
      await load.expectProgress();
      await mutex(idle).release(held);
      expect(await waiting).toBe('next');
      await vi.waitFor(async () => {
        await Promise.all([
          store.call('SET', '{a}order', 1, 'PX', 1, 'NX'),
          store.topic('a').publish('news'),
        ]);
        expect([new Set(seen), await alarms(store).rung()]).toEqual([
          new Set(['{a}order', 'news']),
          ['bell'],
        ]);
      }, PATIENTLY);

      const second = await vi.waitUntil(async () => {
        const primary = await primaryOf(group, '{a}');
        return (await replicasOf(group, primary)).includes(first) && primary;
      }, PATIENTLY);
      await load.expectProgress();
      await second.kill();
      const plain = ledger(store, 'a}x');
      await vi.waitFor(() => plain.pay('after'), PATIENTLY);
      if (kind === 'sentinel') await load.expectProgress();
      await load.expectSound({ failover: true });
    },
  );

  it.skipIf(!hasGroup(kind))(
    'confirms nothing that replicas lack, and follows a planned failover',
    SLOWLY,
    async () => {
      const group = await groupForTest(kind, { failAfterMs: 60_000, server: 'Redis 7.2' });
      // Of the Sentinels, its URL has only the last, which is gone by the time of the failover.
      const store = await openForTest(group.url.replace(/\/\/.*,/, '//'), { timeout: 1000 });
      const book = ledger(store);
      await vi.waitFor(() => book.payConfirmed('first'), PATIENTLY);
      const primary = await primaryOf(group, book.key);
      const thaws = (await replicasOf(group, primary)).map(freeze);
      onTestFinished(() => thaws.splice(0).forEach((thaw) => thaw()));

      // A repeat writes nothing by itself, and must not pass for confirmed.
      await book.pay('second');
      const repeat = failureOf(book.payConfirmed('second'));
      expect(await Promise.race([repeat, ledger(store, 'a}x').pay('plain')])).toBe(1);
      const advice = expect.stringMatching(/0 of the 1 replicas.*replicas: 0/);
      expect(await repeat).toMatchObject({ code: 'OUTCOME_UNKNOWN', message: advice });
      expect(await failureOf(book.payConfirmed('refused'))).toMatchObject({
        code: 'UNAVAILABLE',
        message: advice,
      });
      expect(await ledger(await openForTest(group.url, { replicas: 0 })).payConfirmed('third')).toBe(3);
      for (const thaw of thaws.splice(0)) thaw();
      expect(await vi.waitFor(() => book.payConfirmed('fourth'), PATIENTLY)).toBe(4);

      await group.sentinels.at(-1)?.kill();
      const promoted = await failOver(group, book.key);
      await vi.waitFor(async () => {
        expect((await store.primaries()).map(({ address }) => address)).toContain(
          `127.0.0.1:${promoted.port}`,
        );
        expect(await book.payConfirmed('fifth')).toBe(5);
      }, PATIENTLY);
    },
  );
});

describe.skipIf(!hasGroup('cluster'))('while a Cluster moves slots', () => {
  it('fails no call, and keeps their order', SLOWLY, async () => {
    const group = await groupForTest('cluster', { failAfterMs: 60_000 });
    const store = await openForTest(group.url, { timeout: '20s' });

    // Ids of one shard, of which one has moved, one has not and one is new.
    const limiter = store.limiter('api', { limit: 100, per: '1h' });
    await Promise.all(Array.from({ length: 200 }, (_, id) => limiter.take(id)));
    const [moved, staying, fresh] = (await store.call('KEYS', 'rs:limiter:{api:00}*')) as string[];
    await store.call('DEL', fresh);
    const moving = await startMovingSlot(group, moved);
    await moving.moveKeys(moved);
    const ids = [moved, staying, fresh].map((key) => key.split(':').at(-1)!);
    const takes = await Promise.all([...ids, ...ids].map((id) => limiter.take(id)));
    expect(takes.map(({ remaining }) => remaining)).toEqual([98, 98, 99, 97, 97, 98]);
    const counts = Array.from({ length: 20 }, () => store.call('INCR', '{api:00}n'));
    const both = store.call('EXISTS', moved, staying);
    counts.push(store.call('INCR', '{api:00}n'));
    await counts[19];
    await moving.finish();
    expect([await both, await Promise.all(counts)]).toEqual([2, counts.map((_, index) => index + 1)]);

    // In one batch, a key is deleted and then read, which its node no longer allows.
    const lenient = await openForTest(group.url, { replicas: 0 });
    const lock = mutex(lenient, 'moving');
    const held = await lock.acquire();
    const lockMoving = await startMovingSlot(group, lock.key);
    expect(await Promise.all([lock.release(held), lock.acquire({ token: 'next' })])).toEqual([1, 'next']);
    expect(await lockMoving.target.call('CLUSTER', 'COUNTKEYSINSLOT', slotOf(lock.key))).toBe(1);
    await lockMoving.finish();

    const load = startLoad(store, 20_000);
    await load.expectProgress();
    const limited = (await store.call('KEYS', 'rs:limiter:{load:*')) as string[];
    let sent = 0;
    const inOrder: Promise<unknown>[] = [];
    const sender = setInterval(() => inOrder.push(store.call('RPUSH', '{a}list', ++sent)), 1);
    onTestFinished(() => clearInterval(sender));
    for (const key of [...NAMES, ...limited, 'a']) await moveSlot(group, key);
    clearInterval(sender);
    await load.expectProgress();
    await load.expectSound({ failover: false });
    expect(await Promise.all(inOrder)).toEqual(inOrder.map((_, index) => index + 1));
  });
});
