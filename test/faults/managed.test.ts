// Servers as providers run them: TLS, a user with few rights, and a name that moves to a new primary.

import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { open, type Store } from '../../src/index.ts';
import { openForTest, recordingLogger } from '../support/backends.ts';
import { certificateForTest, hasOpenssl } from '../support/certificate.ts';
import { failureOf, startProxy } from '../support/faults.ts';
import { groupForTest, moveSlot, PATIENTLY } from '../support/group-faults.ts';
import { hasServer, SERVER_KINDS, startRealServer, type ServerKind } from '../support/real-servers.ts';
import { alarms, ledger, mutex } from '../support/toy-patterns.ts';

const SECRET = 'hunter2';
const manual = readFileSync(new URL('../../docs/production.md', import.meta.url), 'utf8');
const ruleOf = (user: string) =>
  new RegExp(`^ACL SETUSER (${user} .*)$`, 'm').exec(manual)![1].replace('PASSWORD', SECRET);
const LEAST_ACL = `${ruleOf('app')} &__keyspace@0__:rs:order:* &__keyspace@0__:rs:probe:*`;
const asApp = (url: string, password = SECRET) => url.replace('://', `://app:${password}@`);

async function expectEverythingWorks(store: Store) {
  for (const denied of [['KEYS', '*'], ['CONFIG', 'GET', 'dir'], ['FLUSHALL']] as [string][]) {
    expect((await failureOf(store.call(...denied))).message).toContain('NOPERM');
  }
  const seen: unknown[] = [];
  await store.topic('news').subscribe((value) => seen.push(value));
  await store.onExpired('rs:order:*', (key) => seen.push(key));
  await store.topic('news').publish('hello');
  await store.transaction(['rs:order:1'], (tx) => tx.queue('SET', 'rs:order:1', 1, 'PX', 1));
  const limiter = store.limiter('api', { limit: 1, per: '1h' });
  expect(await Promise.all([1, 2, 3, 4].map(async (id) => (await limiter.take(id)).allowed))).not.toContain(
    false,
  );
  expect([await ledger(store).payConfirmed('a'), await ledger(store).payConfirmed('a')]).toEqual([1, 1]);
  await mutex(store, 'a', 200).acquire();
  await mutex(store).acquire();
  void alarms(store).work();
  await alarms(store).set('bell', 1);
  await vi.waitFor(async () => {
    expect([new Set(seen), await alarms(store).rung()]).toEqual([new Set(['hello', 'rs:order:1']), ['bell']]);
  }, PATIENTLY);
  const health = await store.health();
  expect(health).toMatchObject({ ok: true });
  expect(JSON.stringify(health)).not.toContain(SECRET);
}

async function start(kind: ServerKind, ...args: string[]) {
  const server = await startRealServer(kind, { args });
  onTestFinished(() => server.stop());
  return server;
}

describe.each(SERVER_KINDS)('with %s', (kind) => {
  describe.skipIf(!hasServer(kind))('alone', () => {
    it("works with the manual's least ACL", async () => {
      const { url } = await start(kind, '--notify-keyspace-events', 'Kx', '--user', ...LEAST_ACL.split(' '));
      const logs: string[] = [];
      await expectEverythingWorks(await openForTest(asApp(url), { logger: recordingLogger(logs) }));
      expect(logs).toEqual([]);
    });

    it('says what to do when INFO or WAIT is denied', async () => {
      const { url } = await start(kind, '--user', ...LEAST_ACL.split(' '), '-info', '-wait');
      const pay = async (options: object) => ledger(await openForTest(asApp(url), options)).payConfirmed('a');
      expect((await failureOf(pay({}))).message).toMatch(/refuses INFO.*allowEviction/);
      expect((await failureOf(pay({ allowEviction: true }))).message).toMatch(/refuses INFO.*replicas/);
      expect(await failureOf(pay({ allowEviction: true, replicas: 1 }))).toMatchObject({
        code: 'MISCONFIGURED',
        message: expect.stringContaining('refuses WAIT'),
      });
      expect(await pay({ allowEviction: true, replicas: 0 })).toBe(1);
    });

    it('holds writes while the server is a replica, and sends them once and in order', async () => {
      const [server, other] = [await start(kind), await start(kind, '--repl-diskless-sync-delay', '60')];
      const [store, admin] = [
        await openForTest(server.url, { timeout: '20s' }),
        await openForTest(server.url),
      ];
      const limiter = store.limiter('api', { limit: 5, per: '1h' });
      await limiter.take('k');
      await admin.call('REPLICAOF', '127.0.0.1', other.port);
      const writes = Promise.all([
        store.call('INCR', 'n'),
        store.call('INCR', 'n'),
        limiter.take('k'),
        store.transaction(['t'], (tx) => tx.queue('INCR', 't')),
      ]);
      await vi.waitFor(
        async () => expect(await admin.call('INFO', 'errorstats')).toMatch(/READONLY:count=\d\d/),
        PATIENTLY,
      );
      const reader = await openForTest(server.url);
      expect(await failureOf(reader.call('INCR', 'n'))).toMatchObject({
        code: 'COMMAND_FAILED',
        message: expect.stringMatching(/^READONLY/),
      });
      await admin.call('REPLICAOF', 'NO', 'ONE');
      expect(await writes).toMatchObject([1, 2, { remaining: 3 }, { reply: 1 }]);
    });

    it('finds the primary behind a name that led to a replica when it opened', async () => {
      const primary = await start(kind);
      const proxy = await startProxy(
        (await start(kind, '--replicaof', '127.0.0.1', String(primary.port))).url,
      );
      const store = await openForTest(proxy.url);
      proxy.pointAt(primary.port);
      expect(await vi.waitFor(() => store.call('INCR', 'n'), { timeout: 5000 })).toBe(1);
    });

    it('bounds the calls that wait for a server which turns them away', async () => {
      const [server, other] = [await start(kind), await start(kind, '--repl-diskless-sync-delay', '60')];
      const [store, admin] = [
        await openForTest(server.url, { timeout: '20s', maxWaiting: 20 }),
        await openForTest(server.url),
      ];
      await admin.call('REPLICAOF', '127.0.0.1', other.port);
      const failures: Error[] = [];
      const writes: Promise<unknown>[] = [];
      await vi.waitFor(
        () => {
          writes.push(store.call('INCR', 'n').catch((error) => failures.push(error)));
          expect(failures[0].message).toContain('maxWaiting');
        },
        { ...PATIENTLY, interval: 5 },
      );
      await admin.call('REPLICAOF', 'NO', 'ONE');
      await Promise.all(writes);
      expect(await admin.call('GET', 'n')).toBe(String(writes.length - failures.length));
    });

    it('holds calls while the server loads its data', async () => {
      const slowly = ['--key-load-delay', '500', '--loading-process-events-interval-bytes', '1024'];
      const { url } = await start(kind, '--enable-debug-command', 'yes', ...slowly);
      const [store, admin] = [
        await openForTest(url, { timeout: '20s' }),
        await openForTest(url, { timeout: '20s' }),
      ];
      await admin.call('DEBUG', 'POPULATE', 1000);
      const reloaded = admin.call('DEBUG', 'RELOAD');
      await vi.waitFor(async () => expect(await store.call('INFO', 'persistence')).toContain('\nloading:1'), {
        ...PATIENTLY,
        interval: 1,
      });
      expect(await Promise.all([store.call('INCR', 'n'), store.call('INCR', 'n'), reloaded])).toEqual([
        1,
        2,
        'OK',
      ]);
    });
  });
});

describe.each(['cluster', 'sentinel'] as const)('a %s group of Redis 7.0', (kind) => {
  it.skipIf(!hasServer('Redis 7.0') || !hasOpenssl)('works over TLS with the least ACL', async () => {
    const tls = certificateForTest();
    const config = ['notify-keyspace-events Kx', `user ${LEAST_ACL}`];
    const group = await groupForTest(kind, { server: 'Redis 7.0', failAfterMs: 60_000, tls, config });
    for (const sentinel of group.sentinels)
      await sentinel.call('ACL', 'SETUSER', ...ruleOf('watcher').split(' '));
    const redis = { socket: { ca: tls.ca }, sentinel: { username: 'watcher', password: SECRET } };
    const store = await openForTest(asApp(group.url), { redis });
    await expectEverythingWorks(store);
    if (kind === 'cluster') await moveSlot(group, 'a');
    expect(await ledger(store).count()).toBe(1);

    const wrong = `${SECRET}x`;
    const refusals = [
      ['MISCONFIGURED', asApp(group.url), { ...redis, socket: {} }],
      ['AUTH_FAILED', asApp(group.url, wrong), redis],
      ...(kind === 'sentinel'
        ? [
            [
              'AUTH_FAILED',
              group.url,
              { ...redis, sentinel: { username: 'watcher', password: wrong } },
            ] as const,
          ]
        : []),
    ] as const;
    for (const [code, url, options] of refusals) {
      const error = await failureOf(open(url, { redis: options }));
      expect(error.code).toBe(code);
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain(SECRET);
    }
  });
});
