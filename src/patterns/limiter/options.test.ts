import { expect, it } from 'vitest';
import { openForTest } from '../../../test/support/backends.ts';

const one = { limit: 5, per: '1s' };

it.each([
  [undefined, 'must be an object'],
  [{ per: '1s' }, 'limit must be'],
  [{ ...one, limit: 0 }, 'limit must be'],
  [{ ...one, limit: 2.5 }, 'limit must be'],
  [{ ...one, limit: '5' }, 'limit must be'],
  ...[0, -1, NaN, Infinity, undefined].map((per) => [{ ...one, per }, 'per must be']),
  [{ ...one, ban: 0 }, 'ban must be'],
  [{ ...one, window: '1s' }, 'no option "window"'],
  [{ ...one, algorithm: 'leaky' }, 'algorithm must be one of "sliding"'],
  [{ ...one, onFailure: 'ignore' }, 'onFailure must be'],
  [{ ...one, burst: 9 }, "burst needs algorithm: 'bucket'"],
  [{ ...one, burst: 1e14, algorithm: 'bucket' }, 'burst would take'],
  [{ ...one, limits: [one] }, 'one or the other'],
  [{ limits: [] }, 'limits must be'],
  [{ limits: [one, { ...one, ban: '1s' }] }, 'limits[1] has no option "ban"'],
  [{ limits: [one, { limit: 1, per: 'often' }] }, 'limits[1].per must be'],
] as [never, string][])('refuses the options %j', async (options, cause) => {
  const store = await openForTest('memory:');
  expect(() => store.limiter('api', options)).toThrow(cause);
});

it('rejects a bad key, cost or wait, whatever onFailure says', async () => {
  const limiter = (await openForTest('memory:')).limiter('api', { ...one, onFailure: 'allow' });
  for (const cost of [0, -1, 0.5, NaN, 6]) {
    await expect(limiter.take('k', cost)).rejects.toThrow('cost must be a whole number from 1 to 5');
  }
  await expect(limiter.take(undefined as never)).rejects.toThrow('key must be');
  await expect(limiter.wait('k', { timeOut: 5 } as never)).rejects.toThrow('no option "timeOut"');
  await expect(limiter.wait('k', { signal: {} as never })).rejects.toThrow('signal must be');
  await expect(limiter.refund('k' as never)).rejects.toThrow('refund() takes');
  expect(await limiter.peek('k')).toMatchObject({ remaining: 5 });
});
