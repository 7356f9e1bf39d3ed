// A cache in front of 20 million rows with room for 200,000, and long churn with changing value sizes.

import { Random } from '../src/engine/memory/random.ts';
import { heading, isSelected, report } from './support/compare.ts';
import {
  ask,
  hasServers,
  infoField,
  OURS,
  pipe,
  start,
  type Contender,
  type ContenderName,
} from './support/pipe.ts';

const ROWS = 20_000_000;
const READS = 20_000_000;
const ROOM = 200_000;
const STAGES = 10;
const VALUE = 'v'.repeat(100);
const MEGABYTE = 2 ** 20;

const rowKey = (row: number) => `row:${String(row).padStart(8, '0')}`;
const residentMb = async (server: Contender) => (await infoField(server, 'used_memory_rss')) / MEGABYTE;

async function runCache(name: ContenderName, policy: string) {
  const server = await start(name);
  try {
    await ask(server, 'CONFIG', 'SET', 'maxmemory-policy', policy);
    await pipe(server, ROOM, (row) => ['SET', rowKey(ROWS + row), VALUE]);
    await ask(server, 'CONFIG', 'SET', 'maxmemory', await infoField(server, 'used_memory'));
    await ask(server, 'FLUSHALL');
    await ask(server, 'CONFIG', 'RESETSTAT');
    const random = new Random(1);
    // Zipf with exponent 1: the logarithm of the rank is uniform. NX with GET reads, and fills on a miss.
    const read = () => ['SET', rowKey(Math.floor(ROWS ** random.fraction())), VALUE, 'NX', 'GET'];
    const residents: number[] = [];
    for (let stage = 0; stage < STAGES; stage++) {
      await pipe(server, READS / STAGES, read);
      residents.push(await residentMb(server));
    }
    const hitPercent = ((await infoField(server, 'keyspace_hits')) / READS) * 100;
    return { hitPercent, residents, keys: Number(await ask(server, 'DBSIZE')) };
  } finally {
    await server.stop();
  }
}

/** Flat means that the second half of a run never needs a tenth more than the first half did. */
function reportFlatness(job: string, residents: number[]): void {
  const [peer, ours] = [residents.slice(0, residents.length / 2), residents.slice(residents.length / 2)].map(
    (half) => Math.max(...half),
  );
  report({ job, unit: 'MB', lowerIsBetter: true, target: 0.9, ours, peer, peerName: 'the first half' });
}

async function churn(): Promise<number[]> {
  const server = await start(OURS);
  try {
    await ask(server, 'CONFIG', 'SET', 'maxmemory', '200mb', 'maxmemory-policy', 'allkeys-random');
    const random = new Random(1);
    const residents: number[] = [];
    // Random eviction leaves survivors of every size behind, which is the worst case for size classes.
    for (const bytes of [200, 3000, 500, 12_000, 300, 1500, 250, 5000, 700, 20_000, 400, 2000]) {
      const values = Array.from({ length: 64 }, () => 'v'.repeat(bytes + random.below(bytes / 2)));
      await pipe(server, Math.round((300 * MEGABYTE) / bytes), () => [
        'SET',
        rowKey(random.below(ROWS)),
        values[random.below(64)],
      ]);
      residents.push(await residentMb(server));
    }
    return residents;
  } finally {
    await server.stop();
  }
}

export default async function run(): Promise<void> {
  if (!hasServers('Redis 8')) return;
  heading('Eviction');
  for (const policy of ['allkeys-lru', 'allkeys-lfu']) {
    if (!isSelected(`${policy}: hit rate`)) continue;
    const ours = await runCache(OURS, policy);
    const peer = await runCache('Redis 8', policy);
    const target = Number(((peer.hitPercent - 1) / peer.hitPercent).toFixed(3));
    report({
      job: `${policy}: hit rate`,
      unit: '%',
      target,
      ours: ours.hitPercent,
      peer: peer.hitPercent,
      peerName: 'Redis 8',
    });
    report({
      job: `${policy}: keys held`,
      unit: 'keys',
      ours: ours.keys,
      peer: peer.keys,
      peerName: 'Redis 8',
    });
    reportFlatness(`${policy}: resident in the second half`, ours.residents);
  }
  const churnJob = 'Churn at 200 MB: resident in the second half';
  if (isSelected(churnJob)) reportFlatness(churnJob, await churn());
}
