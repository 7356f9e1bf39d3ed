import { once } from 'node:events';
import { createServer, type Server as HttpServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdapter, createShardedAdapter } from '@socket.io/redis-adapter';
import { RedisStore } from 'connect-redis';
import express from 'express';
import session from 'express-session';
import { Redis } from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { createClient } from 'redis';
import { Mutex, Semaphore } from 'redis-semaphore';
import { Server as SocketServer } from 'socket.io';
import { io } from 'socket.io-client';
import { expect, it, onTestFinished, vi } from 'vitest';
import { useServer } from './support.ts';

const server = useServer();

function ioredis() {
  const client = new Redis(server.port, '127.0.0.1');
  onTestFinished(() => client.disconnect());
  return client;
}

async function nodeRedis() {
  const client = await createClient({ url: `redis://127.0.0.1:${server.port}` }).connect();
  onTestFinished(() => client.close());
  return client;
}

async function listening(http: HttpServer) {
  await once(http.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
}

it('rate-limiter-flexible admits exactly its limit across two kinds of client', async () => {
  const rules = { points: 25, duration: 600 };
  const limiters = [
    new RateLimiterRedis({ ...rules, storeClient: ioredis() }),
    new RateLimiterRedis({ ...rules, storeClient: await nodeRedis(), useRedisPackage: true }),
  ];
  const tries = await Promise.allSettled(
    Array.from({ length: 100 }, (_, id) => limiters[id % 2].consume('user')),
  );
  expect(tries.filter(({ status }) => status === 'fulfilled')).toHaveLength(25);
  expect(await limiters[0].get('user')).toMatchObject({ consumedPoints: 100, remainingPoints: 0 });
  await limiters[1].delete('user');
  expect(await limiters[0].consume('user')).toMatchObject({ remainingPoints: 24 });
});

it("redis-semaphore's mutex protects a counter, and its semaphore holds its limit", async () => {
  const clients = [ioredis(), ioredis(), ioredis()];
  const increment = async (client: Redis) => {
    const mutex = new Mutex(client, 'counter', { retryInterval: 1 });
    await mutex.acquire();
    await client.set('count', Number(await client.get('count')) + 1);
    await mutex.release();
  };
  await Promise.all(Array.from({ length: 30 }, (_, id) => increment(clients[id % 3])));
  expect(await clients[0].get('count')).toBe('30');

  const permits = clients.map((client) => new Semaphore(client, 'exports', 2, { acquireAttemptsLimit: 1 }));
  expect([
    await permits[0].tryAcquire(),
    await permits[1].tryAcquire(),
    await permits[2].tryAcquire(),
  ]).toEqual([true, true, false]);
  await permits[0].release();
  expect(await permits[2].tryAcquire()).toBe(true);
  await Promise.all([permits[1].release(), permits[2].release()]);
});

it('connect-redis keeps, lists and destroys sessions', async () => {
  const store = new RedisStore({ client: await nodeRedis() });
  const app = express()
    .use(
      session({
        store,
        secret: 'test',
        resave: false,
        saveUninitialized: false,
        cookie: { maxAge: 600_000 },
      }),
    )
    .get('/visit', (request, response) =>
      response.json((request.session.visits = (request.session.visits ?? 0) + 1)),
    )
    .get('/leave', (request, response) => request.session.destroy(() => response.json(null)));
  const http = createServer(app);
  onTestFinished(() => void http.close());
  const url = await listening(http);

  const first = await fetch(`${url}/visit`);
  expect(await first.json()).toBe(1);
  const headers = { cookie: first.headers.get('set-cookie')!.split(';')[0] };
  const get = async (path: string) => (await fetch(url + path, { headers })).json();
  expect([await get('/visit'), await get('/visit')]).toEqual([2, 3]);
  const [key] = await store.client.keys('sess:*');
  expect(await store.client.ttl(key)).toBeGreaterThan(500);
  expect(await store.all()).toMatchObject([{ visits: 3 }]);
  await get('/leave');
  expect(await store.length()).toBe(0);
});

it.each([
  ['pub/sub', createAdapter],
  ['sharded pub/sub', createShardedAdapter],
])('the Socket.IO adapter joins two servers by %s', async (_, adapterOf) => {
  const start = async () => {
    const http = createServer();
    const sockets = new SocketServer(http, { adapter: adapterOf(await nodeRedis(), await nodeRedis()) });
    onTestFinished(() => sockets.close());
    return { sockets, url: await listening(http) };
  };
  const [near, far] = [await start(), await start()];
  near.sockets.on('connection', (socket) => socket.join('room'));
  const browser = io(near.url, { transports: ['websocket'] });
  onTestFinished(() => void browser.close());
  browser.on('ask', (bytes, answer) => answer([...bytes]));

  await vi.waitFor(async () => expect(await far.sockets.in('room').fetchSockets()).toHaveLength(1), 20_000);
  expect(await far.sockets.timeout(20_000).emitWithAck('ask', Buffer.of(0, 255, 13, 10))).toEqual([
    [0, 255, 13, 10],
  ]);
});
