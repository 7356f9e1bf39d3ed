// Clusters and Sentinel groups for tests. They take seconds to form, so the test files of one worker share one of
// each, which the main process starts when it is first asked. A test that breaks a group starts its own.

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { startGroup, type Group, type GroupKind, type GroupOptions } from '../../src/cli/local-group.ts';
import { binaryOf, hasServer, type ServerKind } from './real-servers.ts';

/** Each group is made of another server, so that more of them are tried. */
const GROUP_SERVERS = { cluster: 'Redis 8', sentinel: 'Valkey 9' } as const;
/** Longer than any pause of a busy machine. */
const NEVER_FAIL_MS = 60_000;

export interface SharedGroup {
  url: string;
  ports: number[];
}

export function hasGroup(kind: GroupKind): boolean {
  return hasServer(GROUP_SERVERS[kind]);
}

export function startRealGroup(
  kind: GroupKind,
  { server = GROUP_SERVERS[kind], ...options }: Partial<GroupOptions> & { server?: ServerKind } = {},
): Promise<Group> {
  return startGroup(kind, { program: binaryOf(server)!, failAfterMs: NEVER_FAIL_MS, ...options });
}

export function portsOf({ servers, sentinels }: Group): number[] {
  return [...servers, ...sentinels].map(({ port }) => port);
}

/** In the main process. Gives the function that stops every group. */
export async function lendGroups(): Promise<() => Promise<void>> {
  const groups = new Map<string, Promise<Group>>();
  const lender = createServer(({ url = '' }, response) => {
    if (!groups.has(url))
      groups.set(url, startRealGroup(url.startsWith('/cluster') ? 'cluster' : 'sentinel'));
    groups.get(url)!.then(
      (group) => response.end(JSON.stringify({ url: group.url, ports: portsOf(group) })),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  await once(lender.listen(0, '127.0.0.1'), 'listening');
  process.env.REDSTART_GROUP_LENDER = `http://127.0.0.1:${(lender.address() as AddressInfo).port}`;
  return async () => {
    lender.close().closeAllConnections();
    await Promise.allSettled([...groups.values()].map(async (group) => (await group).stop()));
  };
}

export async function borrowGroup(kind: GroupKind): Promise<SharedGroup> {
  const response = await fetch(`${process.env.REDSTART_GROUP_LENDER}/${kind}/${process.env.VITEST_POOL_ID}`);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as SharedGroup;
}
