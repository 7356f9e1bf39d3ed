// What script() and the key layout promise for every pattern, tried through the limiter.

import { expect, it, vi } from 'vitest';
import { describeBackends, openForTest } from '../support/backends.ts';
import { failureOf, runProgram, skewClock, startProxy } from '../support/faults.ts';

const HOURLY = { limit: 1000, per: '1h' };

describeBackends((bed) => {
  it('keeps the order of calls on one key across methods, handles and batches', async () => {
    const { store } = await bed.site();
    const calls = [];
    const expected = [];
    const used = [0, 0, 0];
    for (let index = 0; index < 2000; index++) {
      const key = index % 3;
      const limit = 1000 + (index % 2);
      const limiter = store.limiter('api', { limit, per: '1h' });
      if (index % 101 === 0) {
        calls.push(limiter.reset(key).then(() => 'reset'));
        expected.push('reset');
        used[key] = 0;
      } else {
        const cost = 1 + (index % 4);
        calls.push(
          (index % 7 ? limiter.take(key, cost) : limiter.peek(key)).then(({ remaining }) => remaining),
        );
        expected.push(limit - (used[key] += index % 7 ? cost : 0));
      }
    }
    expect(await Promise.all(calls)).toEqual(expected);
  });

  it('runs each call once and in order while scripts are flushed and another client reloads them', async () => {
    const site = await bed.site();
    const other = await site.connect();
    const limiter = site.store.limiter('api', HOURLY);
    const calls = [];
    for (let turn = 0; turn < 100; turn++) {
      calls.push(limiter.take('k'), limiter.take('k'));
      await (turn % 2 ? other.call('SCRIPT', 'FLUSH') : other.limiter('api', HOURLY).take('other'));
    }
    const left = (await Promise.all(calls)).map(({ remaining }) => remaining);
    expect(left).toEqual(Array.from({ length: 200 }, (_, index) => 999 - index));
  });

  it.each(['sliding', 'fixed', 'bucket'] as const)('fails a bad item alone (%s)', async (algorithm) => {
    const { store } = await bed.site();
    const limiter = store.limiter('api', { limit: 5, per: '30d', algorithm });
    const keyOf = async (id: string) => {
      await limiter.take(id);
      return ((await store.call('KEYS', `rs:limiter:*:${id}`)) as string[])[0];
    };
    const [list, junk, future] = [await keyOf('list'), await keyOf('junk'), await keyOf('future')];
    await store.call('DEL', list);
    await store.call('RPUSH', list, 'kept');
    await store.call('SET', junk, '7');
    await store.call('SETRANGE', future, 0, '\x09');
    const ids = ['a', 'list', 'junk', 'future', undefined as never, 'a'];
    expect(await Promise.allSettled(ids.map((id) => limiter.take(id)))).toMatchObject([
      { value: { remaining: 4 } },
      { reason: { code: 'COMMAND_FAILED', message: expect.stringContaining('WRONGTYPE') } },
      { reason: { code: 'BAD_DATA' } },
      { reason: { code: 'BAD_DATA' } },
      { reason: { code: 'INVALID_ARGUMENT' } },
      { value: { remaining: 3 } },
    ]);
    expect(await store.call('LRANGE', list, 0, -1)).toEqual(['kept']);
    await limiter.reset('junk');
    expect(await limiter.take('junk')).toMatchObject({ remaining: 4 });
  });

  it('answers 20,000 calls made at once', async () => {
    const { store } = await bed.site({ timeout: '30s' });
    const limiter = store.limiter('api', { limit: 2, per: '1h' });
    const calls = Array.from({ length: 20_000 }, (_, index) => limiter.take(index % 5000));
    const allowed = (await Promise.all(calls)).map((decision) => decision.allowed);
    expect([allowed.lastIndexOf(true), allowed.indexOf(false)]).toEqual([9999, 10_000]);
  });

  it('never confuses names and keys that hold colons, braces or escapes', async () => {
    const { store } = await bed.site();
    const texts = [
      'a',
      'a:',
      ':a',
      '{a}',
      'a}',
      '{',
      '%7B',
      '}:s3600000:',
      'a:3}',
      '*',
      '\0',
      '\r\n',
      '用户',
      '😀',
    ];
    const calls = texts.flatMap((name) => ['', ...texts].map((key) => store.limiter(name, HOURLY).take(key)));
    expect(new Set((await Promise.all(calls)).map(({ remaining }) => remaining))).toEqual(new Set([999]));
  });

  it('writes large ids as plain digits, and takes 7 for "7"', async () => {
    const { store } = await bed.site({ prefix: 'shop:prod' });
    const limiter = store.limiter('api', HOURLY);
    for (const id of [300_000_000, 1e15, 123456789012345678n]) {
      await limiter.take(id);
      expect(await limiter.take(BigInt(id).toString())).toMatchObject({ remaining: 998 });
      expect(await store.call('KEYS', `shop:prod:limiter:*:${BigInt(id)}`)).toHaveLength(1);
    }
  });

  it('records each name once in the registry', async () => {
    const { store } = await bed.site();
    store.limiter('likes', { limit: 5, per: '10s', ban: '20s' });
    store.limiter('likes', { limit: 6, per: '10s' });
    const [field, options, ...rest] = (await store.call('HGETALL', 'rs:registry')) as string[];
    expect([field, rest]).toEqual(['limiter:likes', []]);
    expect(JSON.parse(options)).toEqual({
      algorithm: 'sliding',
      limits: [{ limit: 5, perMs: 10_000, burst: 5 }],
      banMs: 20_000,
      onFailure: 'throw',
    });
  });

  it('rounds a fractional duration up', async () => {
    const { store } = await bed.timedSite();
    expect(await store.limiter('a', { limit: 1, per: 100.5 }).take('k')).toMatchObject({ resetMs: 101 });
    expect(await store.limiter('b', { limit: 1, per: 0.4 }).take('k')).toMatchObject({ resetMs: 1 });
  });

  it('finishes the calls made before close, and refuses later ones whatever onFailure says', async () => {
    const { store } = await bed.site();
    const limiter = store.limiter('api', { ...HOURLY, onFailure: 'allow' });
    const calls = Array.from({ length: 500 }, () => limiter.take('k'));
    const closed = store.close();
    expect(await failureOf(limiter.take('k'))).toMatchObject({ code: 'CLOSED' });
    await closed;
    expect((await Promise.all(calls)).at(-1)).toMatchObject({ remaining: 500 });
  });

  it('lets timers run while a caller loops on awaited calls', async () => {
    const { store } = await bed.site();
    const limiter = store.limiter('api', HOURLY);
    let fired = false;
    setTimeout(() => (fired = true), 1);
    for (let calls = 0; calls < 100_000 && !fired; calls++) await limiter.take('k');
    expect(fired).toBe(true);
  });
});

describeBackends(
  (bed) => {
    it('sends the calls of one turn together', async () => {
      const proxy = await startProxy((await bed.site()).url!);
      const store = await openForTest(proxy.url);
      const [byUser, byAddress] = [
        store.limiter('user', HOURLY),
        store.limiter('address', { limit: 9, per: '1m' }),
      ];
      await Promise.all([byUser.take('loads the script'), byUser.take('not alone')]);
      proxy.sent = '';
      // Separate callbacks of one turn, as requests on separate sockets are.
      const request = (id: number) =>
        new Promise((resolve) =>
          setImmediate(() => resolve(Promise.all([byUser.take(id), byAddress.take(id)]))),
        );
      await Promise.all(Array.from({ length: 10 }, (_, id) => request(id)));
      // On a Cluster each hash tag has a slot, and so a batch, of its own.
      const tags = new Set(proxy.sent.match(/\{\w+:\d+\}/g));
      expect(proxy.sent.match(/EVALSHA/g)).toHaveLength(bed.kind === 'cluster' ? tags.size : 1);
    });

    it('reports a lost reply as OUTCOME_UNKNOWN, and applies the take once', async () => {
      const proxy = await startProxy((await bed.site()).url!);
      const limiter = (await openForTest(proxy.url)).limiter('api', HOURLY);
      const first = await limiter.take('k');
      proxy.dropReplyTo('EVALSHA');
      expect(await failureOf(limiter.take('k'))).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
      expect(await limiter.peek('k')).toMatchObject({ remaining: 998 });
      proxy.dropReplyTo('EVALSHA');
      expect(await failureOf(limiter.peek('k'))).toMatchObject({ code: 'UNAVAILABLE' });
      proxy.dropReplyTo('EVALSHA');
      expect(await failureOf(limiter.refund(first))).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
      expect(await limiter.refund(first)).toBe(false);
      expect(await limiter.peek('k')).toMatchObject({ remaining: 999 });
    });

    it('follows onFailure while the server is away, and charges none of those calls later', async () => {
      const { url, store: direct } = await bed.site();
      const proxy = await startProxy(url!);
      const store = await openForTest(proxy.url, { timeout: 400 });
      const take = (onFailure?: 'allow' | 'deny') => store.limiter('api', { ...HOURLY, onFailure }).take('k');
      await take();
      await proxy.down();
      await store.health();
      const error = { code: 'UNAVAILABLE' };
      expect(await Promise.all([failureOf(take()), take('allow'), take('deny')])).toMatchObject([
        error,
        { allowed: true, error },
        { allowed: false, retryAfterMs: 1000, error },
      ]);
      await proxy.up();
      await vi.waitFor(() => store.call('PING'), 5000);
      expect(await direct.limiter('api', HOURLY).peek('k')).toMatchObject({ remaining: 999 });
    });

    it('gives each call that waits out an outage its own deadline, and keeps their order', async () => {
      const proxy = await startProxy((await bed.site()).url!);
      const store = await openForTest(proxy.url, { timeout: 1000 });
      const limiter = store.limiter('api', HOURLY);
      await proxy.down();
      await store.health();
      const pause = (delayMs: number) => new Promise((resolve) => setTimeout(resolve, delayMs));
      const first = failureOf(limiter.take('k'));
      await pause(100);
      const second = failureOf(limiter.take('k'));
      await pause(800);
      const young = [limiter.take('k'), limiter.take('k')];
      expect(await Promise.all([first, second])).toMatchObject([
        { code: 'UNAVAILABLE' },
        { code: 'UNAVAILABLE' },
      ]);
      await proxy.up();
      expect(await Promise.all([...young, limiter.take('k')])).toMatchObject(
        [999, 998, 997].map((remaining) => ({ remaining })),
      );
    });

    it("takes no notice of a client's clock", async () => {
      const { url } = await bed.timedSite();
      const limiter = (await openForTest(url!)).limiter('api', { limit: 1, per: '20s' });
      await limiter.take('k');
      skewClock(30_000);
      const { allowed, retryAfterMs } = await limiter.take('k');
      expect(allowed).toBe(false);
      expect(retryAfterMs).toBeGreaterThan(10_000);
    });

    it('admits exactly the limit across four processes', async () => {
      const { url } = await bed.site();
      const program = `
        import { open } from 'redstart';
        const store = await open(process.argv[1], { timeout: '20s' });
        await store.call('INCR', 'ready');
        while ((await store.call('GET', 'ready')) !== '4') await new Promise((resolve) => setTimeout(resolve, 2));
        const counts = ['sliding', 'fixed', 'bucket'].map(async (algorithm) => {
          const limiter = store.limiter('shared', { limit: 1000, per: '1000d', algorithm });
          let admitted = 0;
          const caller = async () => {
            for (let tries = 0; tries < 100; tries++) if ((await limiter.take('k')).allowed) admitted++;
          };
          await Promise.all(Array.from({ length: 8 }, caller));
          return admitted;
        });
        console.log(JSON.stringify(await Promise.all(counts)));
        await store.close();`;
      const outputs = await Promise.all([1, 2, 3, 4].map(() => runProgram(program, url!)));
      const counts = outputs.map((output) => JSON.parse(output) as number[]);
      expect([0, 1, 2].map((index) => counts.reduce((sum, each) => sum + each[index], 0))).toEqual([
        1000, 1000, 1000,
      ]);
    });
  },
  { networked: true },
);
