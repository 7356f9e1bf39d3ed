import { expect, it } from 'vitest';
import { failOver, groupForTest, moveSlot, primaryOf } from './group-faults.ts';
import { hasGroup } from './groups.ts';

it.skipIf(!hasGroup('cluster'))('leaves every node of a Cluster agreed after each change', async () => {
  const group = await groupForTest('cluster', { failAfterMs: 60_000 });
  const [first, second] = group.servers;
  const ownersOf = async (key: string) =>
    new Set(await Promise.all(group.servers.map((witness) => primaryOf(group, key, witness))));
  // The last move gives its primary no new epoch, and Redis 8 then tells the replicas only in passing.
  for (const [key, owner] of [
    ['all:03', first],
    ['mail', second],
    ['sale', second],
  ] as const) {
    await moveSlot(group, key);
    expect(await ownersOf(key)).toEqual(new Set([owner]));
  }
  const promoted = await failOver(group, 'sale');
  expect(promoted).toBe(group.servers[4]);
  expect(await ownersOf('mail')).toEqual(new Set([promoted]));
});
