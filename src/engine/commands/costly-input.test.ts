import { expect, it } from 'vitest';
import { embeddedEngine, numbered } from '../../../test/support/embedded-engine.ts';

it('refuses a glob whose work is the product of two long lengths, and no other', async () => {
  const { call } = embeddedEngine();
  const key = 'a'.repeat(20_000);
  await call('SET', key, 1);
  await expect(call('KEYS', `*${'a'.repeat(10_000)}b`)).rejects.toThrow('too costly');
  await expect(call('KEYS', `*[${'b'.repeat(10_000)}]`)).rejects.toThrow('too costly');
  expect(await call('KEYS', `*${'a'.repeat(200)}`)).toEqual([key]);
  expect(await call('KEYS', `*${'b'.repeat(10_000)}`)).toEqual([]);
});

it('takes many small sets from a large sorted set', async () => {
  const { call } = embeddedEngine();
  const names = numbered('m', 300);
  const others = names.slice(0, 298);
  await call('ZADD', 'all', ...names.flatMap((name, score) => [score, name]));
  for (const name of others) await call('SADD', name, name, 'stranger');
  expect(await call('ZDIFF', 299, 'all', ...others, 'WITHSCORES')).toEqual(['m298', '298', 'm299', '299']);
});
