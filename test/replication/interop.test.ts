import { describe, expect, it } from 'vitest';
import { Draw } from '../differential/harness/draw.ts';
import {
  caughtUp,
  eventually,
  expectSameData,
  REAL_KINDS,
  ROUNDS,
  startPair,
  startPeer,
  startRelay,
  type Kind,
} from './support.ts';
import { ballast, workload } from './workload.ts';

const PAIRS: [primary: Kind, replica: Kind][] = [
  ['Redstart', 'Redstart'],
  ...REAL_KINDS.flatMap((kind): [Kind, Kind][] => [
    [kind, 'Redstart'],
    ['Redstart', kind],
  ]),
];

describe.each(PAIRS)('%s as the primary of %s', (primaryKind, replicaKind) => {
  it(
    'gives the same data, with writes during the sync and the link cut midway',
    { timeout: 90_000 * ROUNDS },
    async () => {
      const [primary, replica] = await Promise.all([
        startPeer(primaryKind, { 'repl-backlog-size': '16mb', requirepass: 'secret' }),
        startPeer(replicaKind, { masterauth: 'secret' }),
      ]);
      const relay = await startRelay(primary);
      await replica.call('SET', 'stale', 1);
      await primary.pipeline([...workload(1), ...ballast()]);

      relay.cutAfter(200_000);
      await replica.follow(relay);
      let writes = 0;
      await eventually(async () => {
        await primary.pipeline([
          ['SELECT', 9],
          ['APPEND', `ballast:${writes++}`, '!'],
          ['LPUSH', 'ballast:list', writes],
          ['HINCRBYFLOAT', 'ballast:hash', 'sum', 0.5],
          ['SELECT', 0],
        ]);
        expect(await replica.info()).toMatchObject({ master_link_status: 'up' });
      });
      expect(relay.cuts).toBe(1);
      await expectSameData(replica, primary);

      const { sync_full: fullSyncs } = await primary.info();
      for (let seed = 2; seed < 2 + 2 * ROUNDS; seed++) {
        relay.cutAfter(new Draw(seed).between(1, 3000));
        await primary.pipeline(workload(seed));
        await expectSameData(replica, primary);
      }
      expect(await primary.info()).toMatchObject({
        sync_full: fullSyncs,
        sync_partial_ok: String(2 * ROUNDS),
      });
      expect(await primary.call('WAIT', 1, 0)).toBe(1);
    },
  );

  it('trades places by FAILOVER, with no full sync', async () => {
    const { primary, replica } = await startPair(primaryKind, replicaKind);
    await primary.call('SET', 'before', 1);
    expect(await primary.call('WAIT', 1, 0)).toBe(1);
    const [, late] = await primary.pipeline([
      ['FAILOVER', 'TO', '127.0.0.1', replica.port],
      ['SET', 'during', 1],
    ]);
    expect(late.text).toMatch(/^READONLY/);
    await replica.call('SET', 'after', 1);
    await caughtUp(primary, replica);
    expect(await primary.call('MGET', 'before', 'during', 'after')).toEqual(['1', null, '1']);
    expect(await replica.info()).toMatchObject({ role: 'master', sync_full: '0', sync_partial_ok: '1' });
  });
});

describe.each(REAL_KINDS)('%s', (kind) => {
  it('is followed through a chain that has Redstart in the middle', async () => {
    const [top, middle, bottom] = await Promise.all([
      startPeer(kind, { 'repl-diskless-sync': 'no' }),
      startPeer(),
      startPeer(kind),
    ]);
    await middle.follow(top);
    await caughtUp(middle, top);
    await top.pipeline([...workload(7), ['SELECT', 5], ['SET', 'a', 1]]);
    await caughtUp(middle, top);
    await bottom.follow(middle);
    await caughtUp(bottom, top);
    // The stream does not name database 5 again.
    await top.pipeline([['SET', 'b', 1], ...workload(8)]);
    await expectSameData(bottom, top);
  });
});

describe.each(REAL_KINDS.filter((kind) => kind !== 'Redis 7.2'))("a field's TTL from %s", (kind) => {
  it('stops the replica, in the stream and in a snapshot, until it is gone', async () => {
    const { primary, replica } = await startPair(kind);
    await primary.call('HSET', 'h', 'f', 'v');
    await primary.call('HEXPIRE', 'h', 1000, 'FIELDS', 1, 'f');
    await replica.shows({ replica_halted: '1', master_link_error: expect.stringContaining('HPEXPIREAT') });

    await replica.follow(primary);
    await replica.shows({ replica_halted: '1', master_link_error: expect.stringContaining('key "h"') });
    await expect(replica.call('HGET', 'h', 'f')).rejects.toThrow(/^MASTERDOWN .* does not support/);

    await primary.call('DEL', 'h');
    await replica.follow(primary);
    await expectSameData(replica, primary);
  });
});
