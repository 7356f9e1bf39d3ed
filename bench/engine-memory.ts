// Memory for many keys and for large collections, and the longest pause at ten million keys.

import { heading, isSelected, report } from './support/compare.ts';
import {
  ask,
  hasServers,
  infoField,
  OURS,
  pipe,
  start,
  type ContenderName,
  type Words,
} from './support/pipe.ts';
import { startChild } from './support/servers.ts';

const MEGABYTE = 2 ** 20;
const PAIRS = 10_000_000;
const MEMBERS = 1_000_000;

type Filler = (key: string, id: number) => Words;

/** The process's resident memory after each of several loads. */
async function residentsMb(
  name: ContenderName,
  keys: string[],
  count: number,
  fill: Filler,
  size: (key: string) => Words,
) {
  const server = await start(name);
  try {
    const residents: number[] = [];
    for (const key of keys) {
      await pipe(server, count, (id) => fill(key, id));
      if (Number(await ask(server, ...size(key))) !== count) throw new Error(`${name} lost data`);
      residents.push((await infoField(server, 'used_memory_rss')) / MEGABYTE);
    }
    return residents;
  } finally {
    await server.stop();
  }
}

/** What each further collection adds. The first few also pay for buffers, compiled code and V8's young heap. */
async function collectionMb(name: ContenderName, fill: Filler, counter: string) {
  const residents = await residentsMb(name, 'a b c d e f g h'.split(' '), MEMBERS, fill, (key) => [
    counter,
    key,
  ]);
  return (residents[7] - residents[3]) / 4;
}

const COLLECTIONS: Record<string, [Filler, string]> = {
  hash: [(key, id) => ['HSET', key, `member:${id}`, `value:${id}`], 'HLEN'],
  set: [(key, id) => ['SADD', key, `member:${id}`], 'SCARD'],
  'sorted set': [(key, id) => ['ZADD', key, (id * 7919) % 1_000_003, `member:${id}`], 'ZCARD'],
  list: [(key, id) => ['RPUSH', key, `member:${id}`], 'LLEN'],
};

/** Prints the longest gap between two turns of the event loop in each phase, while a caller goes on writing. */
const PAUSES = `
  import { open } from 'redstart';
  import { setImmediate as turn } from 'node:timers/promises';
  let skewMs = 0;
  const wakers = new Set();
  const clock = {
    nowMs: () => Date.now() + skewMs,
    nowUs: () => (Date.now() + skewMs) * 1000,
    setTimer(delayMs, callback) {
      const cancel = () => (clearTimeout(timeout), wakers.delete(wake));
      const wake = () => (cancel(), callback());
      const timeout = setTimeout(wake, delayMs);
      wakers.add(wake);
      return { cancel };
    },
  };
  const store = await open('memory:', { clock });
  const longestGapUntil = async (isDone) => {
    let longestMs = 0;
    for (let lastMs = performance.now(); !(await isDone()); ) {
      await turn();
      longestMs = Math.max(longestMs, performance.now() - lastMs);
      lastMs = performance.now();
    }
    return longestMs;
  };
  let id = 0;
  const grow = async () => {
    for (const end = id + 100; id < end; id++) await store.call('SET', 'k' + id, 'value', 'EX', 3600 + (id % 600));
    return (await store.call('DBSIZE')) >= ${PAIRS};
  };
  const growth = await longestGapUntil(grow);
  await store.call('CONFIG', 'SET', 'maxmemory', '400mb', 'maxmemory-policy', 'allkeys-lru');
  const eviction = await longestGapUntil(async () => /used_memory:(\\d+)/.exec(await store.call('INFO', 'memory'))[1] <= 400 * 2 ** 20);
  await store.call('CONFIG', 'SET', 'maxmemory', 0);
  await longestGapUntil(grow);
  skewMs = 7_200_000;
  for (const wake of [...wakers]) wake();
  const expiry = await longestGapUntil(async () => (await store.call('DBSIZE')) === 0);
  console.log(JSON.stringify({ growth, eviction, expiry }));`;

export default async function run(): Promise<void> {
  if (!hasServers('Redis 8', 'Valkey 9')) return;
  heading('Memory and pauses');
  const inMegabytes = { unit: 'MB', lowerIsBetter: true };
  const pairsJob = '10 million pairs, whole process';
  if (isSelected(pairsJob)) {
    const pair: Filler = (_key, id) => ['SET', `k${String(id).padStart(8, '0')}`, 'value'];
    const [ours] = await residentsMb(OURS, [''], PAIRS, pair, () => ['DBSIZE']);
    const [peer] = await residentsMb('Valkey 9', [''], PAIRS, pair, () => ['DBSIZE']);
    report({ ...inMegabytes, job: pairsJob, target: 1, ours, peer, peerName: 'Valkey 9' });
  }
  for (const [type, [command, counter]] of Object.entries(COLLECTIONS)) {
    const job = `A million members in a ${type}, added`;
    if (!isSelected(job)) continue;
    const ours = await collectionMb(OURS, command, counter);
    const peer = await collectionMb('Redis 8', command, counter);
    report({ ...inMegabytes, job, target: 0.83, ours, peer, peerName: 'Redis 8' });
  }
  if (!isSelected('Longest pause at 10 million keys')) return;
  const child = await startChild(PAUSES);
  await child.stop();
  for (const [cause, ours] of Object.entries<number>(JSON.parse(child.line))) {
    const job = `Longest pause at 10 million keys: ${cause}`;
    report({ job, unit: 'ms', lowerIsBetter: true, target: 1, ours, peer: 20, peerName: 'the budget' });
  }
}
