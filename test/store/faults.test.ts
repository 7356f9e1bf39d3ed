import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { describeBackends, openForTest, recordingLogger } from '../support/backends.ts';
import { failureOf, freeze, runProgram, startProxy } from '../support/faults.ts';
import { freePort, hasServer, SERVER_KINDS, startRealServer } from '../support/real-servers.ts';
import { ledger } from '../support/toy-patterns.ts';

const PATIENTLY = { timeout: 10_000, interval: 10 };

describeBackends(
  (bed) => {
    const primaries = bed.kind === 'cluster' ? 3 : 1;
    const behindProxy = async (timeout = 5000) => {
      const { url, store: direct } = await bed.site();
      const proxy = await startProxy(url!);
      const logs: string[] = [];
      return {
        proxy,
        direct,
        logs,
        store: await openForTest(proxy.url, { timeout, logger: recordingLogger(logs) }),
      };
    };

    it('never repeats a write whose reply was lost', async () => {
      const { proxy, store } = await behindProxy();
      proxy.dropReplyTo('INCR');
      expect(await failureOf(store.call('INCR', 'n'))).toMatchObject({
        code: 'OUTCOME_UNKNOWN',
        cause: { code: 'UNAVAILABLE' },
      });
      expect(await store.call('GET', 'n')).toBe('1');
      proxy.dropReplyTo('GET');
      expect(await failureOf(store.call('GET', 'n'))).toMatchObject({ code: 'UNAVAILABLE' });
    });

    it('says whether a transaction may have run when its link drops', async () => {
      const { proxy, store } = await behindProxy();
      const increment = () => failureOf(store.transaction(['n'], (tx) => tx.queue('INCR', 'n')));
      for (const before of ['WATCH', 'MULTI', 'INCR']) {
        proxy.dropReplyTo(before);
        expect(await increment()).toMatchObject({ code: 'UNAVAILABLE' });
      }
      proxy.dropReplyTo('EXEC');
      expect(await increment()).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
      expect(await store.call('GET', 'n')).toBe('1');
    });

    it('commits no transaction whose watch was lost with its link', async () => {
      const { proxy, store, direct } = await behindProxy();
      const doomed = store.transaction(['n'], async (tx) => {
        proxy.cut();
        await vi.waitFor(() => store.call('PING'), PATIENTLY);
        tx.queue('SET', 'n', 1);
      });
      expect(await failureOf(doomed)).toMatchObject({ code: 'UNAVAILABLE' });
      expect(await direct.call('EXISTS', 'n')).toBe(0);
    });

    it('holds calls through a short outage, and sends them in order', async () => {
      const { proxy, store, logs } = await behindProxy();
      await proxy.down();
      await vi.waitFor(() => expect(logs).toHaveLength(primaries), PATIENTLY);
      const calls = Array.from({ length: 5 }, () => store.call('INCR', 'n'));
      await sleep(100);
      await proxy.up();
      expect(await Promise.all(calls)).toEqual([1, 2, 3, 4, 5]);
      const lines = ['reconnecting', 'connected'].flatMap((word) =>
        Array(primaries).fill(expect.stringContaining(word)),
      );
      await vi.waitFor(() => expect(logs).toEqual(lines), PATIENTLY);
    });

    it('never sends a call that ran out of time first', async () => {
      const { proxy, store, logs } = await behindProxy(300);
      await proxy.down();
      await vi.waitFor(() => expect(logs).toHaveLength(primaries), PATIENTLY);
      // The cause is the cut itself until an attempt to reconnect has failed.
      await vi.waitFor(async () => {
        expect(await failureOf(store.call('INCR', 'late'))).toMatchObject({
          code: 'UNAVAILABLE',
          message: expect.stringContaining('ECONNREFUSED'),
        });
      }, PATIENTLY);
      await proxy.up();
      await vi.waitFor(() => store.call('PING'), PATIENTLY);
      expect(proxy.sent).not.toContain('late');
    });

    it('replaces a link that has gone silent', async () => {
      const { proxy, store } = await behindProxy(300);
      proxy.blackhole();
      expect(
        await Promise.all([failureOf(store.call('GET', 'n')), failureOf(store.call('INCR', 'n'))]),
      ).toMatchObject([{ code: 'TIMEOUT' }, { code: 'OUTCOME_UNKNOWN', cause: { code: 'TIMEOUT' } }]);
      await vi.waitFor(async () => expect(await store.call('EXISTS', 'n')).toBe(0), PATIENTLY);
    });

    it('takes up its subscriptions again after a cut', async () => {
      const { proxy, store, direct } = await behindProxy();
      const seen: unknown[] = [];
      await store.topic('news').subscribe((value) => seen.push(value));
      proxy.cut();
      await vi.waitFor(async () => {
        await direct.topic('news').publish('again');
        expect(seen).toContain('again');
      }, PATIENTLY);
    });

    it.each(['blackhole', 'down'] as const)(
      'settles every call and frees every link on close after %s',
      async (fault) => {
        const { proxy, store } = await behindProxy(500);
        await vi.waitFor(() => store.topic('news').subscribe(() => {}), PATIENTLY);
        await proxy[fault]();
        const calls = Promise.allSettled([
          store.call('INCR', 'n'),
          store.call('BLPOP', 'list', 0),
          store.transaction(['n'], () => {}),
          store.limiter('api', { limit: 1, per: '1h' }).take('k'),
          ledger(store).payConfirmed('a'),
        ]);
        await store.close();
        expect((await calls)[0].status).toBe('rejected');
        await vi.waitFor(() => expect(proxy.connections).toBe(0), PATIENTLY);
      },
    );

    it('runs a burst of transactions on a few connections', async () => {
      const { proxy, store } = await behindProxy();
      const before = proxy.connections;
      await Promise.all(
        Array.from({ length: 200 }, (_, key) => store.transaction([key], (tx) => tx.queue('INCR', key))),
      );
      expect(proxy.connections).toBeLessThanOrEqual(
        before + 16 * primaries + (bed.kind === 'server' ? 0 : 6),
      );
      await store.close();
      await vi.waitFor(() => expect(proxy.connections).toBe(0), PATIENTLY);
    });
  },
  { networked: true },
);

describe.each(SERVER_KINDS)('with %s', (kind) => {
  const start = async (port?: number) => {
    const server = await startRealServer(kind, { port });
    onTestFinished(() => server.stop());
    return server;
  };

  describe.skipIf(!hasServer(kind))('itself', () => {
    it('settles every kind of call while the server is frozen, and resumes', async () => {
      const server = await start();
      const store = await openForTest(server.url, { timeout: 300 });
      const limiter = store.limiter('api', { limit: 100, per: '1h' });
      await limiter.take('k');
      const thaw = freeze(server);
      const calls = [
        store.call('GET', 'k'),
        store.call('XREAD', 'STREAMS', 'stream', 0),
        store.call('BLPOP', 'list', 0),
        store.transaction(['k'], () => {}),
        store.topic('news').subscribe(() => {}),
        limiter.take('k'),
      ];
      const codes = (await Promise.all(calls.map(failureOf))).map(({ code }) => code);
      expect(codes).toEqual(['TIMEOUT', 'TIMEOUT', 'TIMEOUT', 'TIMEOUT', 'TIMEOUT', 'OUTCOME_UNKNOWN']);
      await sleep(400);
      expect(await failureOf(limiter.take('k', 50))).toMatchObject({ code: 'TIMEOUT' });
      thaw();
      const { remaining } = await vi.waitFor(() => limiter.peek('k'), PATIENTLY);
      expect([98, 99]).toContain(remaining);
    });

    it('never sends a call that timed out behind a full socket', async () => {
      const server = await start();
      const store = await openForTest(server.url, { timeout: 500 });
      const thaw = freeze(server);
      const large = failureOf(store.call('SET', 'large', Buffer.alloc(32 << 20)));
      expect(await failureOf(store.call('SET', 'behind', 1))).toMatchObject({ code: 'TIMEOUT' });
      thaw();
      expect(await large).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
      expect(await vi.waitFor(() => store.call('EXISTS', 'behind'), PATIENTLY)).toBe(0);
    });

    it('resumes on a server that replaced a killed one, with its scripts and expiry events', async () => {
      const first = await start();
      const store = await openForTest(`${first.url}/3`);
      const limiter = store.limiter('api', { limit: 5, per: '1h' });
      const expired: string[] = [];
      await store.onExpired('order:*', (key) => expired.push(key));
      await limiter.take('k');
      await first.stop();
      await start(first.port);
      expect(await limiter.take('k')).toMatchObject({ remaining: 4 });
      expect(await store.call('INFO', 'keyspace')).toContain('db3:');
      await vi.waitFor(async () => {
        await store.call('SET', 'order:1', 1, 'PX', 1, 'NX');
        expect(expired).toContain('order:1');
      }, PATIENTLY);
    });

    it('opens before the server has started, if told to', async () => {
      const port = await freePort();
      const store = await openForTest(`redis://127.0.0.1:${port}`, { timeout: 300, requireServer: false });
      expect(await failureOf(store.call('PING'))).toMatchObject({ code: 'UNAVAILABLE' });
      await start(port);
      expect(await vi.waitFor(() => store.call('PING'), PATIENTLY)).toBe('PONG');
    });

    it('lets a blocking command wait past the timeout, and holds up no other call', async () => {
      const store = await openForTest((await start()).url, { timeout: 400 });
      const blocked = [
        store.call('BLPOP', 'list', 0),
        store.call('XREAD', 'BLOCK', 5000, 'STREAMS', 'stream', 0),
      ];
      const forever = failureOf(store.call('BLMPOP', 0, 1, 'empty', 'LEFT'));
      expect(await store.call('BRPOP', 'empty', 0.6)).toBeNull();
      await store.call('RPUSH', 'list', 'a');
      await store.call('XADD', 'stream', '1-1', 'f', 'v');
      expect(await Promise.all(blocked)).toEqual([['list', 'a'], [['stream', [['1-1', ['f', 'v']]]]]]);
      await store.close();
      expect(await forever).toMatchObject({ code: 'OUTCOME_UNKNOWN', cause: { code: 'CLOSED' } });
    });

    it.each(['up', 'frozen', 'gone', 'never there'])(
      'lets the process exit after close, the server being %s',
      async (state) => {
        const server = await start();
        if (state === 'never there') await server.stop();
        const program = `
        import { open } from 'redstart';
        const [url, pid, state] = process.argv.slice(1);
        const store = await open(url, { timeout: 300, requireServer: false, logger: { warn() {}, error() {} } });
        await Promise.allSettled([store.topic('news').subscribe(() => {}), store.transaction([], () => {})]);
        if (state === 'frozen' || state === 'gone') process.kill(Number(pid), state === 'gone' ? 'SIGKILL' : 'SIGSTOP');
        const limiter = store.limiter('api', { limit: 1, per: '1h' });
        const calls = Promise.allSettled([store.call('PING'), store.call('BLPOP', 'list', 0), limiter.wait('k'), limiter.wait('k')]);
        await store.close();
        console.log((await calls).length);
        setTimeout(() => console.log('still running:', process.getActiveResourcesInfo()), 200).unref();`;
        expect(await runProgram(program, server.url, String(server.pid), state)).toBe('4');
      },
    );
  });
});
