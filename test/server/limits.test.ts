import { describe, expect, it } from 'vitest';
import { serve } from '../../src/server/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { encodeCommand } from '../support/resp-client.ts';
import { rawSocket, readAll, start } from './support.ts';

const MB = 2 ** 20;
const PATIENT = { timeout: 20_000 };
type Started = Awaited<ReturnType<typeof start>>;

/** Sends one command, and never reads. */
async function deafClient(server: Started, command: string) {
  const socket = await rawSocket(server.port);
  socket.write(`${command}\r\n`);
  await expect
    .poll(async () => (await server.sockets()).join(), PATIENT)
    .toContain(`cmd=${command.split(' ')[0]}`);
}

/** Returns how many of the messages, of 1 MB each, found a subscriber. */
async function publish(server: Started, count: number) {
  let delivered = 0;
  for (let left = count; left > 0; left--) {
    delivered += (await server.store.call('PUBLISH', 'news', 'x'.repeat(MB))) as number;
    await new Promise(setImmediate);
  }
  return delivered;
}

describe('listening', () => {
  it.each([{}, { 'protected-mode': false }, { requirepass: 'secret', user: 'default on nopass ~* +@all' }])(
    'is refused beyond loopback while no password is needed (%j)',
    async (config) => {
      await expect(serve({ port: 0, config: { bind: '127.0.0.1 192.0.2.1', ...config } })).rejects.toThrow(
        "Set 'requirepass' before listening on 192.0.2.1",
      );
    },
  );
});

describe('maxclients', () => {
  it('turns a client away until there is room', async () => {
    const server = await start({ config: { maxclients: 1 } });
    const first = await server.client();
    await first.value('PING');
    expect(await readAll(await rawSocket(server.port))).toBe('-ERR max number of clients reached\r\n');
    expect(await first.value('INFO', 'stats')).toContain('rejected_connections:1');
    first.close();
    await expect.poll(async () => (await server.client()).value('PING'), PATIENT).toBe('PONG');
  });
});

describe('timeout', () => {
  it('closes idle clients, and spares active, subscribed and blocked ones', async () => {
    const clock = manualClock();
    const server = await start({ clock });
    const [idle, active, subscriber, blocked] = await Promise.all(Array.from({ length: 4 }, server.client));
    await idle.value('PING');
    await subscriber.call('SUBSCRIBE', 'news');
    blocked.send('BLPOP', 'jobs', 0);
    await expect.poll(async () => (await server.sockets()).join(), PATIENT).toContain('flags=b');
    await active.value('CONFIG', 'SET', 'timeout', 10);
    await clock.advance('6s');
    await active.value('PING');
    await clock.advance('6s');
    expect(await idle.readToEnd()).toEqual([]);
    expect(await server.sockets()).toHaveLength(3);
  });
});

describe('client-query-buffer-limit', () => {
  it.each([
    ['one argument', encodeCommand(['SET', 'k', 'x'.repeat(3 * MB)])],
    ['tiny arguments', `*900000\r\n${'$0\r\n\r\n'.repeat(800_000)}`],
    ['a transaction', `MULTI\r\n${'SET k v\r\n'.repeat(10_000)}EXEC\r\n`],
    ['commands behind a wait', `BLPOP jobs 0\r\n${'SET k v\r\n'.repeat(300_000)}`],
  ])('closes a client that passes it with %s', async (_, input) => {
    const server = await start({ config: { 'client-query-buffer-limit': '1mb' } });
    const socket = await rawSocket(server.port);
    socket.write(input);
    await readAll(socket);
    expect(server.logged).toEqual([
      expect.stringMatching(/client-query-buffer-limit|too large a transaction/),
    ]);
    expect(await server.store.call('DBSIZE')).toBe(0);
  });
});

describe('client-output-buffer-limit', () => {
  it('by default closes a subscriber that never reads', async () => {
    const server = await start();
    await deafClient(server, 'subscribe news');
    const delivered = await publish(server, 70);
    expect(delivered).toBeGreaterThanOrEqual(32);
    expect(delivered).toBeLessThan(70);
    expect(server.logged).toEqual([expect.stringContaining('client-output-buffer-limit')]);
  });

  it('by default closes a monitor that never reads', async () => {
    const server = await start();
    await deafClient(server, 'monitor');
    const writer = await server.client();
    for (let left = 70; left > 0; left--) await writer.value('SET', 'k', 'x'.repeat(MB));
    expect(server.logged).toEqual([expect.stringContaining('client-output-buffer-limit')]);
    expect((await server.sockets()).join()).not.toContain('cmd=monitor');
  });

  it('closes a subscriber that stays above the soft limit, once its time is up', async () => {
    const clock = manualClock();
    const server = await start({ clock, config: { 'client-output-buffer-limit': 'pubsub 0 2mb 10' } });
    await deafClient(server, 'subscribe news');
    await publish(server, 30);
    await clock.advance('9s');
    expect(await server.sockets()).toHaveLength(1);
    await clock.advance('2s');
    expect(await server.sockets()).toHaveLength(0);
  });

  it('spares one that catches up', async () => {
    const clock = manualClock();
    const server = await start({ clock, config: { 'client-output-buffer-limit': 'pubsub 0 2mb 10' } });
    const subscriber = await server.client();
    await subscriber.call('SUBSCRIBE', 'news');
    await server.store.call('PUBLISH', 'news', 'x'.repeat(20 * MB));
    await subscriber.read();
    await subscriber.call('PING');
    await clock.advance('1m');
    expect(await server.sockets()).toHaveLength(1);
  });

  it('holds an ordinary client to its own class', async () => {
    const server = await start({ config: { 'client-output-buffer-limit': 'normal 1mb 0 0' } });
    await server.store.call('SETRANGE', 'large', 30 * MB, 'x');
    (await rawSocket(server.port)).write('GET large\r\n');
    await expect
      .poll(() => server.logged, PATIENT)
      .toEqual([expect.stringContaining('client-output-buffer-limit')]);
  });
});

describe('before AUTH', () => {
  const config = { requirepass: 'secret' };

  it.each([
    ['*11\r\n', 'unauthenticated multibulk length'],
    ['*1\r\n$16385\r\n', 'unauthenticated bulk length'],
  ])('refuses %j', async (frame, message) => {
    const socket = await rawSocket((await start({ config })).port);
    socket.write(frame);
    expect(await readAll(socket)).toBe(`-ERR Protocol error: ${message}\r\n`);
  });

  it('takes a large command that is sent right behind AUTH', async () => {
    const client = await (await start({ config })).client();
    const replies = await client.pipeline([
      ['AUTH', 'secret'],
      ['SET', 'k', 'x'.repeat(MB)],
    ]);
    expect(replies.map(({ text }) => text)).toEqual(['OK', 'OK']);
  });

  it('closes a client that lets its errors pile up', async () => {
    const server = await start({ config });
    (await rawSocket(server.port)).write(`${'x'.repeat(100)} ${'y'.repeat(100)}\n`.repeat(100_000));
    await expect
      .poll(() => server.logged, PATIENT)
      .toEqual([expect.stringMatching(/has not authenticated|query-buffer/)]);
  });
});

describe('an HTTP request', () => {
  it('is dropped before its body runs, and many make one line in the log', async () => {
    const server = await start();
    for (const opening of ['POST / HTTP/1.1', 'PUT / HTTP/1.1\r\nHost: a', 'GET / HTTP/1.1\r\nhost:a']) {
      const socket = await rawSocket(server.port);
      socket.write(`${opening}\r\n\r\nSET k v\r\n`);
      expect(await readAll(socket)).toBe('');
    }
    expect(await server.store.call('DBSIZE')).toBe(0);
    expect(server.logged).toEqual([expect.stringContaining('HTTP request')]);
  });
});
