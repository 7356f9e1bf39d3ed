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
  { config = [], ...options }: Parameters<typeof startRealGroup>[1] = {},
): Promise<Group> {
  // Nodes otherwise take seconds to agree on a change. Redis 7.0 lacks the setting.
  const gossip = kind === 'cluster' && options.server !== 'Redis 7.0' ? ['cluster-ping-interval 100'] : [];
  const group = await startRealGroup(kind, { failAfterMs: 1000, ...options, config: [...gossip, ...config] });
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

/** Each node's primary, or its epoch and slots, as `witness` sees them. */
async function layoutSeenBy(witness: Member): Promise<string> {
  const lines = String(await witness.call('CLUSTER', 'NODES'))
    .trim()
    .split('\n');
  const nodes = lines.map((line) => {
    const [id, , , primaryId, , , epoch, , ...slots] = line.split(' ');
    return primaryId === '-' ? `${id} ${epoch} ${slots.join(' ')}` : `${id} follows ${primaryId}`;
  });
  return nodes.toSorted().join('\n');
}

/**
 * A primary that takes a slot picks its next epoch alone. If it has not heard of the last change, it can tie with the
 * slot's old owner and lose the slot again, which then has no owner for good. So each change ends with this wait.
 */
async function untilAgreed({ servers }: Group): Promise<void> {
  await vi.waitFor(async () => {
    const layouts = new Set(await Promise.all(servers.map(layoutSeenBy)));
    if (layouts.size > 1) throw new Error(`The Cluster's nodes disagree:\n${[...layouts].join('\n\n')}`);
  }, PATIENTLY);
}

/** Hands the place of `key`'s primary to a replica, as an operator would, and gives the new primary. */
export async function failOver(group: Group, key = ''): Promise<Member> {
  const old = await primaryOf(group, key);
  const [replica] = await replicasOf(group, old);
  if (group.sentinels.length === 0) await replica.call('CLUSTER', 'FAILOVER');
  else await vi.waitFor(() => group.sentinels[0].call('SENTINEL', 'FAILOVER', SENTINEL_NAME), PATIENTLY);
  const promoted = await vi.waitUntil(async () => {
    const now = await primaryOf(group, key);
    return now !== old && now;
  }, PATIENTLY);
  if (group.sentinels.length === 0) await untilAgreed(group);
  return promoted;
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
      await untilAgreed(group);
    },
  };
}

export async function moveSlot(group: Group, key: string): Promise<void> {
  await (await startMovingSlot(group, key)).finish();
}
