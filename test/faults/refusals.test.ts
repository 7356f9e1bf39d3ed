// What a store makes of the states and settings in which a server turns commands away.

import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { errorReply, type Server } from '../../src/backends/redis/failures.ts';
import type { Node } from '../../src/backends/redis/node.ts';
import { slotOf } from '../../src/backends/redis/slots.ts';
import type { Member } from '../../src/cli/local-group.ts';
import { open, RedstartError } from '../../src/index.ts';
import { Store } from '../../src/store.ts';
import { openForTest, recordingLogger } from '../support/backends.ts';
import { failureOf, startProxy } from '../support/faults.ts';
import { failOver, groupForTest, moveSlot, PATIENTLY, startMovingSlot } from '../support/group-faults.ts';
import { hasGroup } from '../support/groups.ts';
import { hasServer, SERVER_KINDS, startRealServer } from '../support/real-servers.ts';
import { ledger } from '../support/toy-patterns.ts';

const SOON = { timeout: 10_000, interval: 10 };

describe.each(SERVER_KINDS)('with %s', (kind) => {
  const start = async (...args: string[]) => {
    const server = await startRealServer(kind, { args });
    onTestFinished(() => server.stop());
    return { ...server, admin: await openForTest(server.url, { timeout: '20s' }) };
  };
  const slowToSync = () => start('--repl-diskless-sync-delay', '60');

  describe.skipIf(!hasServer(kind))('itself', () => {
    it('waits out a script that keeps the server busy, and subscribes again after it', async () => {
      const { url, admin } = await start('--busy-reply-threshold', '10');
      const proxy = await startProxy(url);
      const [store, listener] = [
        await openForTest(url, { timeout: '20s' }),
        await openForTest(proxy.url, { timeout: '1s' }),
      ];
      const gaps: string[] = [];
      await vi.waitFor(
        () => listener.topic('news').subscribe(() => {}, { onGap: (gap) => gaps.push(gap) }),
        SOON,
      );
      const endless = failureOf(admin.call('EVAL', 'while true do end', 0));
      await vi.waitFor(async () => expect((await store.health()).problems.join()).toContain('BUSY'), SOON);
      const calls = Promise.all([
        store.call('INCR', 'n'),
        store.call('INCR', 'n'),
        ledger(store).pay('a'),
        store.transaction(['t'], (tx) => tx.queue('INCR', 't')),
      ]);
      proxy.sent = '';
      proxy.cut();
      await vi.waitFor(() => expect(proxy.sent).toContain('subscribe'), SOON);
      await (await openForTest(url)).call('SCRIPT', 'KILL');
      await endless;
      expect(await calls).toMatchObject([1, 2, 1, { reply: 1 }]);
      await vi.waitFor(() => expect(gaps.at(-1)).toBe('resumed'), SOON);
    });

    it('subscribes again once a right that was taken away is back', async () => {
      const { url, admin } = await start('--user', 'app', 'on', '>apples', '~*', '&*', '+@all');
      const logs: string[] = [];
      const options = { timeout: '1s', logger: recordingLogger(logs) };
      const store = await openForTest(url.replace('//', '//app:apples@'), options);
      const gaps: string[] = [];
      await store.topic('news').subscribe(() => {}, { onGap: (gap) => gaps.push(gap) });
      await admin.call('ACL', 'SETUSER', 'app', 'resetchannels');
      await vi.waitFor(() => expect(logs.join()).toContain('NOPERM'), SOON);
      await admin.call('ACL', 'SETUSER', 'app', 'allchannels');
      await vi.waitFor(() => expect(gaps).toEqual(['lost', 'resumed']), SOON);
    });

    it('is not healthy while the server takes no writes', async () => {
      const { admin, dir } = await start();
      const problems = async () => (await admin.health()).problems.join();
      for (const [setting, problem] of [
        ['maxmemory', 'at its maxmemory'],
        ['min-replicas-to-write', 'min-replicas-to-write'],
      ]) {
        await admin.call('CONFIG', 'SET', setting, 1);
        expect(await problems()).toContain(problem);
        await admin.call('CONFIG', 'SET', setting, 0);
      }
      expect(await problems()).toBe('');
      rmSync(dir, { recursive: true });
      await admin.call('CONFIG', 'SET', 'save', '3600 1');
      await admin.call('BGSAVE');
      await vi.waitFor(async () => expect(await problems()).toContain('cannot save'), SOON);
    });

    it('leaves a demoted server that serves nothing until it has synced', async () => {
      const [old, next] = [await start('--replica-serve-stale-data', 'no'), await slowToSync()];
      const proxy = await startProxy(old.url);
      const store = await openForTest(proxy.url);
      const blocked = store.call('BLPOP', 'list', 0);
      await vi.waitFor(async () => expect(await old.admin.call('INFO')).toContain('blocked_clients:1'), SOON);
      const other = await openForTest(proxy.url);
      proxy.pointAt(next.port);
      await next.admin.call('RPUSH', 'list', 'a');
      await old.admin.call('REPLICAOF', '127.0.0.1', next.port);
      expect(await other.limiter('api', { limit: 5, per: '1h' }).take('k')).toMatchObject({ remaining: 4 });
      expect(await blocked).toEqual(['list', 'a']);
    });

    it('lets no command take effect after a later one, when a new replica runs only some', async () => {
      const [{ url, admin }, other] = [await start(), await slowToSync()];
      const [reader, writer] = [await openForTest(url, { timeout: '20s' }), await openForTest(url)];
      await admin.call('REPLICAOF', '127.0.0.1', other.port);
      const calls = Promise.all([1, 2].flatMap((n) => [reader.call('SET', 'k', n), reader.call('GET', 'k')]));
      expect(
        await Promise.all([
          failureOf(writer.call('SET', 'news', 1)),
          writer.call('PUBLISH', 'news', 'is set'),
        ]),
      ).toMatchObject([{ code: 'UNAVAILABLE', message: expect.stringContaining('in order') }, 0]);
      await admin.call('REPLICAOF', 'NO', 'ONE');
      expect([await calls, await writer.call('EXISTS', 'news')]).toEqual([['OK', '1', 'OK', '2'], 0]);
    });

    it('switches expiry events on again, though the first try meets an outage', async () => {
      const { url, admin } = await start();
      const store = await openForTest(url);
      await store.onExpired('order:*', () => {});
      const { network } = Store.contextOf(store).backend;
      vi.spyOn(network!, 'primaries').mockRejectedValueOnce(new RedstartError('UNAVAILABLE', 'It is away'));
      await admin.call('CONFIG', 'SET', 'notify-keyspace-events', '');
      await admin.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
      await vi.waitFor(async () => {
        expect(await admin.call('CONFIG', 'GET', 'notify-keyspace-events')).toContain('xK');
      }, SOON);
    });

    it('keeps an idle link in use', async () => {
      const proxy = await startProxy((await start()).url);
      vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
      onTestFinished(() => void vi.useRealTimers());
      await openForTest(proxy.url);
      proxy.sent = '';
      vi.advanceTimersByTime(15_000);
      vi.useRealTimers();
      await vi.waitFor(() => expect(proxy.sent).toContain('PING'), SOON);
    });

    it('keeps new credentials out of a transaction, and uses them for the next', async () => {
      const users = ['one', 'two'].flatMap((name) => ['--user', name, 'on', '>apples', '~*', '+@all']);
      const { url } = await start(...users);
      let credentials = { username: 'one', password: 'apples' };
      const listeners = new Set<{ onNext(next: typeof credentials): void }>();
      const store = await openForTest(url, {
        redis: {
          credentialsProvider: {
            type: 'streaming-credentials-provider',
            async subscribe(listener) {
              listeners.add(listener);
              return [credentials, { dispose: () => void listeners.delete(listener) }];
            },
            onReAuthenticationError() {},
          },
        },
      });
      const renew = (message: unknown) => {
        if ((message as { name: string }).name !== 'MULTI') return;
        credentials = { ...credentials, username: 'two' };
        for (const listener of listeners) listener.onNext(credentials);
      };
      subscribe('redstart:command', renew);
      onTestFinished(() => void unsubscribe('redstart:command', renew));
      const whoAmI = async () => (await store.transaction([], (tx) => tx.queue('ACL', 'WHOAMI'))).reply;
      expect([await whoAmI(), await whoAmI()]).toEqual(['one', 'two']);
    });
  });
});

it.each([
  ['TRYAGAIN Slot is being trimmed', 'UNAVAILABLE'],
  ['READONLY Can not run script with write flag on readonly replica', 'UNAVAILABLE'],
  ['EXECABORT Transaction discarded because of: BUSY Valkey is busy running a script.', 'UNAVAILABLE'],
  ['MOVED 3999 ::1:6381', 'UNAVAILABLE'],
  ['ASK 3999 :6381', 'UNAVAILABLE'],
  ['BUSYKEY Target key name already exists.', 'COMMAND_FAILED'],
  ['UNBLOCKED client unblocked via CLIENT UNBLOCK', 'COMMAND_FAILED'],
  ['NOREPLICAS Not enough good replicas to write.', 'COMMAND_FAILED'],
])('takes %j for %s', (text, code) => {
  expect(errorReply({ endpoint: { host: 'db', port: 1 } } as Server, text).code).toBe(code);
});

describe.skipIf(!hasServer('Redis 7.0'))("past Node's longest string", () => {
  it('fails the one call, whether it is its command or its reply', async () => {
    const server = await startRealServer('Redis 7.0');
    onTestFinished(() => server.stop());
    const store = await openForTest(server.url);
    const words = Array<string>(600).fill('x'.repeat(2 ** 20));
    expect(await failureOf(store.call('RPUSH', 'list', ...words))).toMatchObject({
      code: 'INVALID_ARGUMENT',
    });

    const [node] = (await Store.contextOf(store).backend.network!.primaries()) as Node[];
    const tooLong = () => ({ typeMapping: {}, convert: () => 'x'.repeat(2 ** 29) });
    expect(await failureOf(node.send(['PING'], tooLong, performance.now()))).toMatchObject({
      code: 'BAD_DATA',
    });
    expect(await store.call('EXISTS', 'list')).toBe(0);
  });
});

it.skipIf(!hasGroup('sentinel'))('holds new commands until a former primary has answered', async () => {
  const group = await groupForTest('sentinel', { failAfterMs: 60_000 });
  const store = await openForTest(group.url, { timeout: '30s' });
  await group.servers[0].call('CLIENT', 'PAUSE', 30_000, 'WRITE');
  const settled: string[] = [];
  const push = (item: string) => store.call('RPUSH', 'list', item).finally(() => settled.push(item));
  const first = failureOf(push('first'));
  const second = new Promise((resolve) => {
    store.onConnection(({ type }) => type === 'connected' && resolve(push('second')));
  });
  await failOver(group);
  await Promise.all([first, second]);
  expect(settled).toEqual(['first', 'second']);
});

it('is not healthy while the append-only file cannot be written, though PING is answered', async () => {
  const store = await openForTest('memory:');
  vi.spyOn(Store.contextOf(store).backend, 'call').mockResolvedValue('aof_last_write_status:err\r\n');
  expect((await store.health()).problems).toEqual([expect.stringContaining('cannot save')]);
});

it('refuses a server that is too old', async () => {
  const hello = '*2\r\n$7\r\nversion\r\n$6\r\n6.2.14\r\n';
  const server = createServer((socket) => {
    socket
      .on('error', () => {})
      .on('data', (data) => socket.write(data.includes('HELLO') ? hello : '+PONG\r\n'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  expect(await failureOf(open(`valkey://127.0.0.1:${(server.address() as AddressInfo).port}`))).toMatchObject(
    {
      code: 'MISCONFIGURED',
      message: expect.stringContaining('runs Redis 6.2.14'),
    },
  );
});

describe.skipIf(!hasGroup('cluster'))('a Cluster', () => {
  it('is followed with no HELLO, and whatever it announces as its hosts', { timeout: 60_000 }, async () => {
    const group = await groupForTest('cluster', { failAfterMs: 60_000, config: ['rename-command HELLO ""'] });
    const url = group.url.replace('127.0.0.1', 'localhost');
    for (const [type, host] of [
      ['hostname', '127.0.0.1'],
      ['unknown-endpoint', 'localhost'],
    ]) {
      for (const server of group.servers)
        await server.call('CONFIG', 'SET', 'cluster-preferred-endpoint-type', type);
      const store = await openForTest(url, { redis: { socket: { family: 4 } } });
      expect(await store.call('INCR', type)).toBe(1);
      await moveSlot(group, type);
      expect(await store.call('INCR', type)).toBe(2);
      expect((await store.primaries()).map(({ address }) => address.split(':')[0])).toEqual([
        host,
        host,
        host,
      ]);
    }
  });

  it('keeps the order on each key while a slot moves', { timeout: 60_000 }, async () => {
    const group = await groupForTest('cluster', { failAfterMs: 60_000 });
    const store = await openForTest(group.url, { timeout: '20s' });
    await store.call('MSET', '{a}gone', 0, '{a}here', 0, '{a}other', 0);
    const moving = await startMovingSlot(group, 'a');
    await moving.moveKeys('{a}gone');
    const both = (value: number) => store.call('MSET', '{a}gone', value, '{a}here', value);

    expect(await Promise.all([failureOf(both(1)), store.call('SET', '{a}here', 2)])).toMatchObject([
      { code: 'UNAVAILABLE', message: expect.stringContaining('in order') },
      'OK',
    ]);
    const calls = [both(3), store.call('GET', '{a}here'), store.call('INCR', '{a}gone')];
    expect(await store.call('INCR', '{a}other')).toBe(1);
    await moving.finish();
    expect(await Promise.all(calls)).toEqual(['OK', '3', 4]);
  });

  it('fails only the calls of a slot that two nodes each give to the other, until it is mended', async () => {
    const group = await groupForTest('cluster', { failAfterMs: 60_000 });
    const store = await openForTest(group.url, { timeout: '2s' });
    const [owner, other] = group.servers;
    const giveSlotTo = async (node: Member) =>
      owner.call('CLUSTER', 'SETSLOT', slotOf('mail'), 'NODE', String(await node.call('CLUSTER', 'MYID')));
    await giveSlotTo(other);
    const failure = failureOf(store.call('GET', 'mail'));
    expect(await store.call('INCR', 'sale')).toBe(1);
    // The deadline can come during a try.
    expect((await failure).code).toMatch(/^(UNAVAILABLE|TIMEOUT)$/);
    for (const node of [owner, other]) expect(await node.call('INFO', 'errorstats')).toContain('MOVED');
    await giveSlotTo(owner);
    expect(await store.call('INCR', 'mail')).toBe(1);
  });
});

it.skipIf(!hasGroup('sentinel'))(
  'counts the replicas that Sentinels know, though they are away',
  async () => {
    const group = await groupForTest('sentinel', { failAfterMs: 60_000 });
    const [primary, ...replicas] = group.servers;
    await Promise.all(replicas.map((replica) => replica.kill()));
    await vi.waitFor(
      async () => expect(await primary.call('INFO')).toContain('connected_slaves:0'),
      PATIENTLY,
    );
    expect(await (await openForTest(group.url)).health()).toMatchObject({ ok: false, replicas: 1 });
  },
);
