import { createClient, MultiErrorReply, RESP_TYPES, WatchError } from 'redis';
import { expect, it, onTestFinished, vi } from 'vitest';
import { EVERY_BYTE, PASSWORD, useServer } from './support.ts';

const server = useServer();
const guarded = useServer(PASSWORD);

async function connect(url = `redis://127.0.0.1:${server.port}`) {
  const client = await createClient({ url }).connect();
  onTestFinished(() => client.destroy());
  return client;
}

it('works with each type', async () => {
  const client = await connect();
  await client.set('greeting', 'héllo', { expiration: { type: 'EX', value: 1000 } });
  await client.hSet('user', { name: 'Ada', visits: 1 });
  await client.rPush('jobs', ['a', 'b', 'c']);
  await client.sAdd('tags', ['x', 'y']);
  await client.zAdd('board', [
    { score: 1.5, value: 'ann' },
    { score: Infinity, value: 'bob' },
  ]);

  expect(await client.get('greeting')).toBe('héllo');
  expect(await client.ttl('greeting')).toBeGreaterThan(900);
  expect(await client.hIncrBy('user', 'visits', 2)).toBe(3);
  expect(await client.hGetAll('user')).toEqual({ name: 'Ada', visits: '3' });
  expect(await client.lPopCount('jobs', 2)).toEqual(['a', 'b']);
  expect(await client.sMembers('tags')).toEqual(['x', 'y']);
  expect(await client.zRangeWithScores('board', 0, -1)).toEqual([
    { score: 1.5, value: 'ann' },
    { score: Infinity, value: 'bob' },
  ]);
  expect(await client.get('missing')).toBeNull();
});

it('keeps bytes as they are', async () => {
  const client = (await connect()).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
  await client.set(EVERY_BYTE, EVERY_BYTE);
  expect(await client.get(EVERY_BYTE)).toEqual(EVERY_BYTE);
});

it('pipelines, and scans what it wrote', async () => {
  const client = await connect();
  const keys = Array.from({ length: 5000 }, (_, index) => `key:${index}`);
  await Promise.all(keys.map((key) => client.set(key, key)));
  expect(await Promise.all(keys.map((key) => client.get(key)))).toEqual(keys);

  const found = new Set<string>();
  for await (const page of client.scanIterator({ MATCH: 'key:*', COUNT: 100 }))
    for (const key of page) found.add(key);
  expect(found).toEqual(new Set(keys));
});

it('runs a transaction, unless a watched key changed', async () => {
  const [client, other] = [await connect(), await connect()];
  expect(await client.multi().set('n', 1).incr('n').exec()).toEqual(['OK', 2]);
  await client.watch('n');
  await other.incr('n');
  await expect(client.multi().set('n', 0).exec()).rejects.toBeInstanceOf(WatchError);
  expect(await client.get('n')).toBe('3');
});

it('subscribes to channels and patterns', async () => {
  const [publisher, subscriber] = [await connect(), await connect()];
  const heard: string[] = [];
  await subscriber.subscribe('news', (message) => heard.push(message));
  await subscriber.pSubscribe('n*', (message, channel) => heard.push(`${channel}: ${message}`));
  expect(await publisher.publish('news', 'hello')).toBe(2);
  await vi.waitFor(() => expect(heard).toEqual(['hello', 'news: hello']));
  await subscriber.unsubscribe();
  expect(await publisher.publish('news', 'again')).toBe(1);
});

it('reports errors and carries on', async () => {
  const client = await connect();
  await client.set('text', 'x');
  await expect(client.lPush('text', 'a')).rejects.toThrow(/^WRONGTYPE/);
  await expect(client.multi().incr('text').exec()).rejects.toBeInstanceOf(MultiErrorReply);
  expect(await client.ping()).toBe('PONG');
});

it('takes a password and a database from its URL', async () => {
  const client = await connect(`redis://:${PASSWORD}@127.0.0.1:${guarded.port}/3`);
  expect(await client.clientInfo()).toMatchObject({ db: 3, user: 'default' });
});

it('is refused with a wrong password', async () => {
  const client = createClient({ url: `redis://:wrong@127.0.0.1:${guarded.port}` });
  const refusal = new Promise<Error>((resolve) => client.on('error', resolve));
  const connecting = client.connect().catch(() => undefined);
  expect((await refusal).message).toMatch(/^WRONGPASS/);
  client.destroy();
  await connecting;
});
