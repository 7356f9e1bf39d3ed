import { createClient, ErrorReply } from 'redis';
import { expect, it, onTestFinished } from 'vitest';
import { useServer } from './support.ts';

const server = useServer();

it.each([2, 3] as const)("serves node-redis's Bloom commands in RESP%i", async (RESP) => {
  const client = await createClient({ url: `redis://127.0.0.1:${server.port}`, RESP }).connect();
  onTestFinished(() => client.destroy());
  const { bf } = client;

  expect(await bf.reserve('seen', 0.001, 2, { EXPANSION: 3 })).toBe('OK');
  expect([await bf.add('seen', 'a'), await bf.add('seen', 'a')]).toEqual([true, false]);
  expect(await bf.mAdd('seen', ['a', '布隆', '🐦'])).toEqual([false, true, true]);
  expect([await bf.exists('seen', '🐦'), await bf.exists('missing', 'a')]).toEqual([true, false]);
  expect(await bf.mExists('seen', ['布隆', 'z'])).toEqual([true, false]);
  expect([await bf.card('seen'), await bf.card('missing')]).toEqual([3, 0]);
  expect(await bf.info('seen')).toEqual({
    Capacity: 8,
    Size: await client.strLen('seen'),
    'Number of filters': 2,
    'Number of items inserted': 3,
    'Expansion rate': 3,
  });

  expect(await bf.insert('fixed', ['a', 'b'], { CAPACITY: 2, ERROR: 0.001, NONSCALING: true })).toEqual([
    true,
    true,
  ]);
  const replies = await client.sendCommand<unknown[]>(['BF.MADD', 'fixed', 'c', 'a']);
  expect(replies).toEqual([expect.any(ErrorReply), RESP === 2 ? 0 : false]);
  expect(await client.sendCommand(['BF.INFO', 'fixed', 'EXPANSION'])).toEqual(
    RESP === 2 ? [null] : { 'Expansion rate': null },
  );
});
