import { expect, it, onTestFinished, vi } from 'vitest';
import { serve } from '../../src/server/index.ts';
import { openForTest } from '../support/backends.ts';
import { failureOf, startProxy } from '../support/faults.ts';
import { PATIENTLY } from '../support/group-faults.ts';
import { ledger } from '../support/toy-patterns.ts';

it('confirms writes on our server by its replica, repeats included', async () => {
  const [primary, replica] = [await serve({ port: 0 }), await serve({ port: 0 })];
  for (const server of [primary, replica]) onTestFinished(() => server.close());
  const link = await startProxy(primary.url);
  await replica.store.call('REPLICAOF', '127.0.0.1', new URL(link.url).port);
  await vi.waitFor(
    async () => expect(await primary.store.call('INFO', 'replication')).toContain('state=online'),
    PATIENTLY,
  );

  const book = ledger(await openForTest(primary.url, { timeout: 1000 }));
  expect(await vi.waitFor(() => book.payConfirmed('first'), PATIENTLY)).toBe(1);
  expect(await ledger(replica.store).count()).toBe(1);
  await link.down();
  await book.pay('second');
  expect(await failureOf(book.payConfirmed('second'))).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
  await link.up();
  expect(await vi.waitFor(() => book.payConfirmed('second'), PATIENTLY)).toBe(2);
  expect([await ledger(replica.store).count(), await replica.store.call('PTTL', book.key)]).toEqual([2, -1]);
});
