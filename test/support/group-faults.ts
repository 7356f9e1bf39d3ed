// Faults of a whole group: failovers and moving slots.
//
//   const group = await groupForTest('cluster');
//   await moveSlot(group, 'rs:stock:{sale}');
//   freeze(await primaryOf(group, 'rs:stock:{sale}'));

import { onTestFinished, vi } from 'vitest';
import { slotOf } from '../../src/backends/redis/slots.ts';
import { SENTINEL_NAME, type Group, type GroupKind, type Member } from '../../src/cli/local-group.ts';
import { registerPorts } from './faults.ts';
import { portsOf, startRealGroup } from './groups.ts';

export const PATIENTLY = { timeout: 40_000, interval: 25 };

type Range = [first: number, last: number, primary: [host: string, port: number], ...[string, number][]];

/** A group of this test's own, which replaces a primary that is silent for a second. */
export async function groupForTest(
  kind: GroupKind,
  options?: Parameters<typeof startRealGroup>[1],
): Promise<Group> {
  const group = await startRealGroup(kind, { failAfterMs: 1000, ...options });
  onTestFinished(() => group.stop());
  registerPorts(group.url, portsOf(group));
  return group;
}

/** The primary of `key`, as `witness` sees it. The witness must not be frozen or dead. */
export async function primaryOf(group: Group, key = '', witness = group.servers.at(-1)!): Promise<Member> {
  let port: unknown;
  if (group.sentinels.length > 0) {
    [, port] = (await group.sentinels[0].call(
      'SENTINEL',
      'GET-MASTER-ADDR-BY-NAME',
      SENTINEL_NAME,
    )) as string[];
  } else {
    const ranges = (await witness.call('CLUSTER', 'SLOTS')) as Range[];
    [, port] = ranges.find(([first, last]) => first <= slotOf(key) && slotOf(key) <= last)![2];
  }
  return group.servers.find((server) => server.port === Number(port))!;
}

export async function replicasOf(group: Group, primary: Member): Promise<Member[]> {
  const info = String(await primary.call('INFO', 'replication'));
  return group.servers.filter(({ port }) => info.includes(`port=${port},state=online`));
}

/** Hands the place of `key`'s primary to a replica, as an operator would, and gives the new primary. */
export async function failOver(group: Group, key = ''): Promise<Member> {
  const old = await primaryOf(group, key);
  const [replica] = await replicasOf(group, old);
  if (group.sentinels.length === 0) await replica.call('CLUSTER', 'FAILOVER');
  else await vi.waitFor(() => group.sentinels[0].call('SENTINEL', 'FAILOVER', SENTINEL_NAME), PATIENTLY);
  return vi.waitUntil(async () => {
    const now = await primaryOf(group, key);
    return now !== old && now;
  }, PATIENTLY);
}

/** Starts moving the slot of `key` to another primary. Its keys stay where they are until told to move. */
export async function startMovingSlot(group: Group, key: string) {
  const slot = slotOf(key);
  const roles = await Promise.all(group.servers.map((server) => server.call('ROLE') as Promise<string[]>));
  const primaries = group.servers.filter((_, index) => roles[index][0] === 'master');
  const source = await primaryOf(group, key, primaries[0]);
  const target = primaries.find((primary) => primary !== source)!;
  const [sourceId, targetId] = (await Promise.all(
    [source, target].map((each) => each.call('CLUSTER', 'MYID')),
  )) as string[];
  await target.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', sourceId);
  await source.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', targetId);
  const moveKeys = (...keys: string[]) =>
    source.call('MIGRATE', '127.0.0.1', target.port, '', 0, 20_000, 'KEYS', ...keys);
  return {
    source,
    target,
    moveKeys,
    async finish() {
      for (;;) {
        const keys = (await source.call('CLUSTER', 'GETKEYSINSLOT', slot, 20)) as string[];
        if (keys.length === 0) break;
        await moveKeys(...keys);
      }
      for (const primary of new Set([target, source, ...primaries])) {
        await primary.call('CLUSTER', 'SETSLOT', slot, 'NODE', targetId);
      }
    },
  };
}

export async function moveSlot(group: Group, key: string): Promise<void> {
  await (await startMovingSlot(group, key)).finish();
}
