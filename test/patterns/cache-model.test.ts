// Readers and writers in several stores, over a real SQL database, with delays, crashes and lost replies.
// A row's version only rises, and no read may give one older than was promised when the read began.

import { setTimeout as sleep } from 'node:timers/promises';
import { PGlite } from '@electric-sql/pglite';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { commandFailed, outcomeUnknown, RedstartError } from '../../src/core/errors.ts';
import type { Cache } from '../../src/index.ts';
import { Store } from '../../src/store.ts';
import { describeBackends, type Bed } from '../support/backends.ts';

const ROUNDS = Number(process.env.REDSTART_FUZZ_ROUNDS ?? 12);
const SEED = Number(process.env.REDSTART_FUZZ_SEED ?? 1);
const KEYS = [1, 2, 3];
const OPTIONS = { ttl: '3s', stale: '3s', lease: '1s' };

const LEASE_CHECK = /if found == holder then(?=\s+if freshMs)/;
const withoutLeaseCheck = (source: string) => source.replace(LEASE_CHECK, 'if true then cap = cap or NEVER');

let db: PGlite;
beforeAll(async () => {
  db = await PGlite.create();
  await db.exec(
    'CREATE TABLE rows (id int PRIMARY KEY, version int); INSERT INTO rows VALUES (1, 0), (2, 0), (3, 0)',
  );
});
afterAll(() => db.close());

const versionFrom = async (sql: string, key: number) =>
  (await db.query<{ version: number }>(sql, [key])).rows[0].version;
const select = (key: number) => versionFrom('SELECT version FROM rows WHERE id = $1', key);
const update = (key: number) =>
  versionFrom('UPDATE rows SET version = version + 1 WHERE id = $1 RETURNING version', key);

interface Process {
  cache: Cache<number>;
  store: Store;
  isDead: boolean;
}

async function simulate(bed: Bed, rounds: number, isTagged: boolean, mutate?: (source: string) => string) {
  const tagsOf = (key: number) => (isTagged ? [`t${key % 2}`] : []);
  const site = await bed.timedSite();
  const draws = fc.sample(fc.noBias(fc.nat(999)), { seed: SEED, numRuns: 50_021 });
  let drawn = 0;
  const below = (bound: number) => draws[drawn++ % draws.length] % bound;
  const pause = (longestMs: number) => (below(2) ? sleep(below(longestMs)) : undefined);
  const promised = new Map(KEYS.map((key) => [key, 0]));
  const promise = (key: number, version: number) =>
    void promised.set(key, Math.max(promised.get(key)!, version));
  const found = { staleReads: [] as string[], reads: 0, loads: 0, writes: 0, crashes: 0, lostReplies: 0 };
  const cut = new RedstartError('UNAVAILABLE', 'The link is cut');

  async function start(): Promise<Process> {
    const store = await site.connect();
    const process = { store, cache: store.cache<number>('rows', OPTIONS), isDead: false };
    const { backend } = Store.contextOf(store);
    const callBytes = backend.callBytes.bind(backend);
    backend.callBytes = async ([name, script, ...rest], startedAtMs, batch) => {
      if (mutate && name === 'EVALSHA') throw commandFailed('NOSCRIPT');
      await pause(3);
      if (process.isDead || below(60) === 0) throw cut;
      const reply = await callBytes([name, mutate?.(String(script)) ?? script, ...rest], startedAtMs, batch);
      await pause(3);
      if (below(20) > 0) return reply;
      found.lostReplies++;
      throw outcomeUnknown(cut);
    };
    return process;
  }

  async function read({ cache }: Process, key: number) {
    await pause(40);
    const load = async (id: number) => {
      const version = await select(id);
      found.loads++;
      await pause(25);
      return version;
    };
    const least = promised.get(key)!;
    const options = { tags: tagsOf(key) };
    const loadMany = async (ids: number[]) =>
      new Map(await Promise.all(ids.map(async (id) => [id, await load(id)] as const)));
    const version = below(5)
      ? await cache.get(key, load, options)
      : (await cache.getMany([key], loadMany, options)).get(key);
    found.reads++;
    if (!(version! >= least)) found.staleReads.push(`Key ${key} gave version ${version} after ${least}`);
  }

  async function write(process: Process, key: number) {
    await sleep(below(30));
    const { cache } = process;
    const mayCrash = () => {
      if (site.url && below(25) === 0) process.isDead = true;
      if (process.isDead) throw cut;
    };
    const change = async () => {
      await pause(5);
      mayCrash();
      const version = await update(key);
      // More than a finished write promises: the old value must not come back even if this process dies now.
      promise(key, version);
      await pause(5);
      mayCrash();
      return version;
    };
    const way = below(8);
    if (way < 5) {
      await cache.write(key, change, { store: way < 2, tags: tagsOf(key) });
    } else {
      const version = await update(key);
      const [tag] = tagsOf(key);
      await (way === 5 ? cache.invalidate(key) : way === 6 && tag ? cache.invalidateTag(tag) : cache.clear());
      promise(key, version);
    }
    found.writes++;
  }

  const unlessInjected = (error: unknown) => {
    if (!(error instanceof RedstartError && /UNAVAILABLE|OUTCOME_UNKNOWN/.test(error.code))) throw error;
  };
  const processes = site.url ? [await start(), await start(), await start()] : [await start()];
  const some = (count: number, act: typeof read) =>
    Array.from({ length: count }, () => act(processes[below(processes.length)], KEYS[below(KEYS.length)]));
  const outlastDeadLeases = async (reads: Promise<unknown>) => {
    const ended = reads.then(() => true);
    while (!(await Promise.race([ended, sleep(50, false)]))) await site.clock.advance('1s');
  };
  // Timing decides which call gets which draw, so a few rounds can pass with no reply lost.
  const needsMore = (round: number) => round < rounds || found.lostReplies === 0;
  for (let round = 0; needsMore(round) && found.staleReads.length === 0; round++) {
    const reads = Promise.all(some(30, read));
    // Time stands still while writes are under way, so each commit lands within its marker's lease.
    await Promise.all(some(4, write).map((writing) => writing.catch(unlessInjected)));
    await outlastDeadLeases(reads);
    await site.clock.advance(below(1500));
    for (const [index, { isDead, store }] of processes.entries()) {
      if (!isDead) continue;
      found.crashes++;
      await store.close();
      processes[index] = await start();
    }
  }
  return found;
}

describeBackends((bed) => {
  const patience = { timeout: 60_000 + ROUNDS * 2000 };
  it.each([true, false])('finds no read older than the last write (tags: %s)', patience, async (isTagged) => {
    const { staleReads, reads, loads, writes, lostReplies } = await simulate(bed, ROUNDS / 2, isTagged);
    expect(staleReads).toEqual([]);
    expect(loads).toBeLessThan(reads);
    expect(Math.min(writes, lostReplies)).toBeGreaterThan(0);
  });

  it.runIf(bed.name === 'our server')('finds one once the lease check is removed', async () => {
    const { staleReads } = await simulate(bed, 300, false, withoutLeaseCheck);
    expect(staleReads).not.toEqual([]);
  });
});
