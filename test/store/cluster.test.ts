import fc from 'fast-check';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { expect, it, onTestFinished, vi } from 'vitest';
import { slotOf } from '../../src/backends/redis/slots.ts';
import { open, type Argument } from '../../src/index.ts';
import { describeGroup, openForTest } from '../support/backends.ts';
import { failureOf, startProxy } from '../support/faults.ts';
import { PATIENTLY } from '../support/group-faults.ts';
import { freePort } from '../support/real-servers.ts';

const KEYS = Array.from({ length: 60 }, (_, index) => `key:${index}`);

describeGroup('cluster', (bed) => {
  const filled = async () => {
    const { store } = await bed.site();
    await Promise.all(KEYS.map((key) => store.call('SET', key, 1)));
    return store;
  };

  it("gives a key the server's slot", async () => {
    const { store } = await bed.site();
    const text = fc.string({ unit: fc.constantFrom('{', '}', 'a', 'b', 'é', '用', '😀'), maxLength: 8 });
    const keys = fc.sample(
      fc.oneof(
        text,
        fc.uint8Array({ min: 120, max: 130 }).map((bytes) => Buffer.from(bytes)),
      ),
      {
        seed: 1,
        numRuns: 1000,
      },
    );
    const slots = await Promise.all(keys.map((key) => store.call('CLUSTER', 'KEYSLOT', key)));
    expect(keys.map(slotOf)).toEqual(slots);
  });

  it("finds each command's key with no redirection", async () => {
    const { store } = await bed.site();
    await store.call('CONFIG', 'RESETSTAT');
    for (const key of KEYS.slice(0, 6)) {
      const commands: [string, ...Argument[]][] = [
        ['xadd', Buffer.from(key), '1-1', 'f', 'v'],
        ['XINFO', 'stream', key],
        ['XGROUP', 'CREATE', key, 'group', 0],
        ['XREAD', 'COUNT', 1, 'BLOCK', 10, 'STREAMS', key, 0],
        ['XREADGROUP', 'GROUP', 'group', 'me', 'STREAMS', key, '>'],
        ['OBJECT', 'ENCODING', key],
        ['MEMORY', 'USAGE', key],
        ['EVAL', 'return 1', 1, key],
        ['ZUNION', 1, `{${key}}z`],
        ['BLMPOP', 0.01, 1, `{${key}}l`, 'LEFT'],
        ['BITOP', 'NOT', `{${key}}a`, `{${key}}b`],
        ['SORT', `{${key}}l`],
        ['SPUBLISH', key, 'hello'],
        ['DEL', key],
      ];
      for (const command of commands) await store.call(...command);
    }
    for (const primary of await store.primaries()) {
      expect(await primary.call('INFO', 'errorstats')).not.toContain('MOVED');
    }
  });

  it('takes commands on the whole database to every primary', async () => {
    const store = await filled();
    expect(await store.call('DBSIZE')).toBe(60);
    expect(new Set((await store.call('KEYS', 'key:*')) as string[])).toEqual(new Set(KEYS));
    expect(KEYS).toContain(await store.call('RANDOMKEY'));
    await store.call('SCRIPT', 'FLUSH');
    const sha = (await store.call('SCRIPT', 'LOAD', 'return KEYS[1]')) as string;
    expect(await Promise.all(KEYS.map((key) => store.call('EVALSHA', sha, 1, key)))).toEqual(KEYS);
    await (await store.primaries())[1].call('SCRIPT', 'FLUSH');
    expect(await store.call('SCRIPT', 'EXISTS', sha)).toEqual([0]);
    expect([await store.call('FLUSHDB'), await store.call('RANDOMKEY')]).toEqual(['OK', null]);
  });

  it.each(['call', 'callBytes'] as const)('scans every primary with %s', async (method) => {
    const store = await filled();
    const found: string[] = [];
    let cursor: Argument = 0;
    do {
      const [next, keys] = (await store[method]('SCAN', cursor, 'MATCH', 'key:*', 'COUNT', 5)) as [
        string,
        string[],
      ];
      found.push(...keys.map(String));
      cursor = next;
    } while (String(cursor) !== '0');
    expect(found.toSorted()).toEqual(KEYS.toSorted());
    expect(await failureOf(store[method]('SCAN', 'x'))).toMatchObject({ message: 'ERR invalid cursor' });
  });

  it('says what is wrong with a command that cannot be routed', async () => {
    const { store, url } = await bed.site();
    const crossed = { code: 'COMMAND_FAILED', message: expect.stringMatching(/^CROSSSLOT.*hash tag/) };
    expect(await failureOf(store.call('MSET', 'a', 1, 'b', 2))).toMatchObject(crossed);
    expect(await failureOf(store.transaction(['a', 'b'], () => {}))).toMatchObject(crossed);
    expect(await failureOf(store.transaction(['a'], (tx) => tx.queue('SET', 'b', 1)))).toMatchObject(crossed);
    expect(await failureOf(store.call('INFO'))).toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining('store.primaries()'),
    });
    expect((await failureOf(store.call('NOPE', 'a'))).message).toContain('unknown command');
    for (const name of ['GET', 'PUBLISH', 'OBJECT'])
      expect((await failureOf(store.call(name))).message).toContain('number of arguments');
    expect(await failureOf(store.call('GET', undefined as never))).toMatchObject({
      code: 'INVALID_ARGUMENT',
    });
    expect(await store.call('DBSIZE')).toBe(0);
    expect(await failureOf(open(`${url}/1`))).toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringContaining('cluster mode'),
    });
  });

  it("does not run a script again because its own error looks like a server's", async () => {
    const { store } = await bed.site();
    const script = "redis.call('INCR', KEYS[1]) return redis.error_reply('TRYAGAIN later')";
    expect(await failureOf(store.call('EVAL', script, 1, 'n'))).toMatchObject({ message: 'TRYAGAIN later' });
    expect(await store.call('GET', 'n')).toBe('1');
  });

  it('lets a transaction read any key', async () => {
    const store = await filled();
    await store.transaction(['sum'], async (tx) => {
      const values = await Promise.all(KEYS.map((key) => tx.call('GET', key)));
      tx.queue('SET', 'sum', values.join('').length);
    });
    expect(await store.call('GET', 'sum')).toBe('60');
  });

  it('hears of expired keys from every primary, once each', async () => {
    const { store } = await bed.site();
    const expired: string[] = [];
    await store.onExpired('key:*', (key) => expired.push(key));
    await Promise.all(KEYS.map((key) => store.call('SET', key, 1, 'PX', 1)));
    await vi.waitFor(() => expect(expired.toSorted()).toEqual(KEYS.toSorted()), PATIENTLY);
  });

  it('routes the calls that were made before it knew of the Cluster', async () => {
    const proxy = await startProxy((await bed.site()).url!);
    await proxy.down();
    const store = await openForTest(proxy.url, { requireServer: false, timeout: '20s' });
    const limiter = store.limiter('api', { limit: 5, per: '1h' });
    const calls = Promise.all([...KEYS, ...KEYS].map(async (key) => (await limiter.take(key)).remaining));
    const others = Promise.all([
      store.call('INCR', 'a'),
      store.transaction(['b'], (tx) => void tx.queue('INCR', 'b')),
      store.transaction(['a'], (tx) => void tx.queue('INCR', 'a')),
    ]);
    await new Promise(setImmediate);
    await proxy.up();
    expect(await calls).toEqual([...KEYS.map(() => 4), ...KEYS.map(() => 3)]);
    await others;
    expect([await store.call('GET', 'a'), await store.call('GET', 'b')]).toEqual(['2', '1']);
  });

  it('needs only one of the hosts in the URL, whether the others are gone or silent', async () => {
    const { store: direct } = await bed.site();
    const live = (await direct.primaries()).map(({ address }) => address);
    const gone = `127.0.0.1:${await freePort()}`;
    const held = new Set<Socket>();
    const silent = createServer((socket) => held.add(socket.resume().on('close', () => held.delete(socket))));
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void silent.close());
    const hosts = [gone, `127.0.0.1:${(silent.address() as AddressInfo).port}`, ...live];
    const store = await openForTest(`redis://${hosts.join()}/0`, { timeout: '10m' });
    await Promise.all(KEYS.map((key) => store.call('SET', key, 1)));
    expect([await direct.call('DBSIZE'), (await store.primaries()).length]).toEqual([60, 3]);
    await vi.waitFor(() => expect(held.size).toBe(0), PATIENTLY);
    expect(await failureOf(open(`redis://nobody:wrong@${gone},${live[0]}`))).toMatchObject({
      code: 'AUTH_FAILED',
    });
  });

  it('holds calls until one of several hosts is there, and leaves no link behind', async () => {
    const proxy = await startProxy((await bed.site()).url!);
    await proxy.down();
    const url = `redis://127.0.0.1:${await freePort()},${new URL(proxy.url).host}`;
    expect(await failureOf(open(url, { timeout: 100 }))).toMatchObject({ code: 'UNAVAILABLE' });
    const store = await openForTest(url, { requireServer: false, timeout: '20s' });
    const counts = Promise.all([1, 2, 3].map(() => store.call('INCR', 'n')));
    await proxy.up();
    expect(await counts).toEqual([1, 2, 3]);
    await store.close();
    await vi.waitFor(() => expect(proxy.connections).toBe(0), PATIENTLY);
  });

  it('reaches nodes at the addresses of a map', async () => {
    const { store: direct, url } = await bed.site();
    const [{ address }] = await direct.primaries();
    const front = await startProxy(`redis://${address}/0`);
    const nodeAddressMap = { [address]: { host: '127.0.0.1', port: Number(new URL(front.url).port) } };
    const store = await openForTest(url!, { redis: { nodeAddressMap } });
    await Promise.all(KEYS.map((key) => store.call('SET', key, 1)));
    expect(front.sent).toContain('key:');
  });
});

describeGroup('sentinel', (bed) => {
  it('needs only one of the Sentinels in the URL, and takes a database', async () => {
    const { url } = await bed.site();
    const gone = await startProxy(url!);
    await gone.down();
    const store = await openForTest(`${gone.url.split(',')[0]},${url!.split(',').at(-1)}/2`);
    expect(await store.call('CLIENT', 'INFO')).toContain(' db=2 ');
  });

  it('finds the Sentinels that the URL leaves out, and watches each once', async () => {
    const proxy = await startProxy((await bed.site()).url!);
    const [first, second] = proxy.url.split(',');
    const byName = second.replace('127.0.0.1', 'localhost');
    const store = await openForTest(`${first},${byName}/main`, { redis: { socket: { family: 4 } } });
    await vi.waitFor(() => {
      expect(proxy.sent.match(/MYID/g)!.length).toBeGreaterThan(3);
      expect(proxy.connections).toBe(1 + 3 * 2);
    }, PATIENTLY);
    await store.close();
    await vi.waitFor(() => expect(proxy.connections).toBe(0), PATIENTLY);
  });

  it('names a wrong name, and a Sentinel in a plain URL', async () => {
    const { url } = await bed.site();
    expect(await failureOf(open(`${url}x`))).toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringContaining('No such master'),
    });
    const plain = url!.replace('+sentinel', '').split(',')[0];
    expect(await failureOf(open(plain))).toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringContaining('redis+sentinel://'),
    });
  });
});
