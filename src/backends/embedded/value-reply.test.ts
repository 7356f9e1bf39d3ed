import { expect, test, vi } from 'vitest';
import { embeddedEngine, numbered } from '../../../test/support/embedded-engine.ts';

vi.mock('../../resp/heap-limits.ts', () => ({ LARGEST_VALUE_REPLY_BYTES: 100_000 }));

test('a reply counts its Buffers and its arrays against the heap', async () => {
  const { backend, call } = embeddedEngine();
  await call('SADD', 'set', 'member');
  expect(await call('SRANDMEMBER', 'set', -1000)).toHaveLength(1000);
  await expect(backend.callBytes(['SRANDMEMBER', 'set', -1000])).rejects.toThrow('JavaScript heap');
  for (let count = 0; count < 300; count++) await call('XADD', 'stream', '*', 'a', 1);
  await expect(call('XRANGE', 'stream', '-', '+')).rejects.toThrow('JavaScript heap');
  expect(await call('XLEN', 'stream')).toBe(300);
});

test('past the limit, the errors in a reply share one object', async () => {
  const { call } = embeddedEngine();
  await call('BF.RESERVE', 'filter', 1e-9, 1, 'NONSCALING');
  const [, ...errors] = (await call('BF.MADD', 'filter', ...numbered('item', 500))) as Error[];
  expect(errors).toHaveLength(499);
  expect(errors[0].message).toContain('filter is full');
  expect(new Set(errors).size).toBeLessThan(50);
});
