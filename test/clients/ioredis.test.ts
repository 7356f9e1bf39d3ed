import { once } from 'node:events';
import { Redis, type RedisOptions } from 'ioredis';
import { expect, it, onTestFinished, vi } from 'vitest';
import { EVERY_BYTE, PASSWORD, useServer } from './support.ts';

const server = useServer();
const guarded = useServer(PASSWORD);

function connect(options: RedisOptions = {}) {
  const client = new Redis({ host: '127.0.0.1', port: server.port, ...options });
  onTestFinished(() => client.disconnect());
  return client;
}

it('works with each type', async () => {
  const client = connect();
  await client.set('greeting', 'héllo', 'EX', 1000);
  await client.hset('user', { name: 'Ada', visits: 1 });
  await client.rpush('jobs', 'a', 'b', 'c');
  await client.sadd('numbers', 3, 1, 2);
  await client.zadd('board', 1.5, 'ann', 'inf', 'bob');
  await client.set(EVERY_BYTE, EVERY_BYTE);

  expect(await client.get('greeting')).toBe('héllo');
  expect(await client.hgetall('user')).toEqual({ name: 'Ada', visits: '1' });
  expect(await client.lrange('jobs', 1, -1)).toEqual(['b', 'c']);
  expect(await client.smembers('numbers')).toEqual(['1', '2', '3']);
  expect(await client.zrange('board', 0, -1, 'WITHSCORES')).toEqual(['ann', '1.5', 'bob', 'inf']);
  expect(await client.getBuffer(EVERY_BYTE)).toEqual(EVERY_BYTE);
});

it('pipelines, and scans what it wrote', async () => {
  const client = connect();
  const keys = Array.from({ length: 5000 }, (_, index) => `key:${index}`);
  expect(await client.pipeline(keys.map((key) => ['incr', key])).exec()).toEqual(keys.map(() => [null, 1]));
  const pages = await client.scanStream({ match: 'key:*', count: 100 }).toArray();
  expect(new Set(pages.flat())).toEqual(new Set(keys));
});

it('runs a transaction, unless a watched key changed', async () => {
  const [client, other] = [connect(), connect()];
  expect(await client.multi().set('n', 1).incr('n').exec()).toEqual([
    [null, 'OK'],
    [null, 2],
  ]);
  await client.watch('n');
  await other.incr('n');
  expect(await client.multi().set('n', 0).exec()).toBeNull();
  expect(await client.get('n')).toBe('3');
});

it('subscribes, and does so again after its connection is killed', async () => {
  const [publisher, subscriber] = [connect(), connect()];
  await subscriber.subscribe('news');
  expect(await publisher.client('KILL', 'TYPE', 'PUBSUB')).toBe(1);
  await vi.waitFor(async () => expect(await publisher.pubsub('NUMSUB', 'news')).toEqual(['news', 1]), 10_000);
  const heard = once(subscriber, 'message');
  await publisher.publish('news', 'hello');
  expect(await heard).toEqual(['news', 'hello']);
});

it('reports errors and carries on', async () => {
  const client = connect();
  await client.set('text', 'x');
  await expect(client.lpush('text', 'a')).rejects.toThrow(/^WRONGTYPE/);
  await expect(client.multi().call('GET').exec()).rejects.toThrow(/^EXECABORT/);
  expect(await client.quit()).toBe('OK');
});

it('logs in with a password', async () => {
  const client = connect({ port: guarded.port, password: PASSWORD, db: 3, connectionName: 'worker' });
  expect(await client.client('INFO')).toMatch(/ name=worker .* db=3 /);
});

it.each([
  ['wrong', /^WRONGPASS/],
  [undefined, /^NOAUTH/],
])('is refused when the password is %s', async (password, message) => {
  const client = connect({ port: guarded.port, password });
  const error = await new Promise<Error>((resolve) => client.on('error', resolve));
  expect(error.message).toMatch(message);
});
