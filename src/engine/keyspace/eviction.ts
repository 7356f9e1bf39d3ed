import type { Chores } from '../chores.ts';
import type { Ref } from '../memory/arena.ts';
import type { Database } from './database.ts';
import type { Keyspace } from './keyspace.ts';
import { isVolatile, readAccess } from './record.ts';

const POOL_SIZE = 16;
/** One command waits this long for eviction at most. The rest is done in the background. */
const LONGEST_WAIT_MS = 2;
const KEYS_BETWEEN_CLOCK_READS = 32;

interface Candidate {
  readonly db: Database;
  readonly hash: number;
  readonly ref: Ref;
  /** Its access word when it was sampled. If that has changed, the key has been used since. */
  readonly access: number;
  /** The highest goes first. */
  readonly coldness: number;
}

/**
 * Keeps the data within `maxmemory`. Keeping every key in order of use would cost each one two pointers, so
 * LRU and LFU sample a few keys at a time, and remember the coldest that they have seen.
 */
export class Eviction {
  private readonly keyspace: Keyspace;
  private readonly chores: Chores;
  private isVolatileOnly = false;
  private choice: 'none' | 'coldest' | 'random' | 'soonest' = 'none';
  /** Coldest last. */
  private pool: Candidate[] = [];

  constructor(keyspace: Keyspace, chores: Chores) {
    this.keyspace = keyspace;
    this.chores = chores;
  }

  adoptPolicy(): void {
    const [scope, order] = this.keyspace.settings['maxmemory-policy'].split('-');
    this.isVolatileOnly = scope === 'volatile';
    this.keyspace.access.countsUses = order === 'lfu';
    if (order === 'lru' || order === 'lfu') this.choice = 'coldest';
    else if (order === 'ttl') this.choice = 'soonest';
    else this.choice = order === 'random' ? 'random' : 'none';
    this.pool = [];
    this.adoptLimit();
  }

  adoptLimit(): void {
    if (this.isOverLimit()) this.chores.start(this.chore);
  }

  isOverLimit(): boolean {
    const { maxmemory } = this.keyspace.settings;
    return maxmemory > 0 && this.keyspace.usedBytes > maxmemory;
  }

  /** Returns false if the data is over the limit and nothing more can go. */
  makeRoom(): boolean {
    let startedAtMs = 0;
    for (let freed = 1; this.isOverLimit(); freed++) {
      if (this.isStopped) return true;
      if (!this.freeSome()) return false;
      if (freed % KEYS_BETWEEN_CLOCK_READS !== 0) continue;
      startedAtMs ||= performance.now();
      if (performance.now() - startedAtMs > LONGEST_WAIT_MS) {
        this.chores.start(this.chore);
        break;
      }
    }
    return true;
  }

  private readonly chore = (): boolean => !this.makeRoom() || this.isStopped || !this.isOverLimit();

  private get isStopped(): boolean {
    return this.keyspace.isFrozen || this.keyspace.expiry.isHeld;
  }

  /** Memory that is already spoken for goes first: values being freed, and then keys whose time has passed. */
  private freeSome(): boolean {
    const { keyspace } = this;
    if (keyspace.boxes.pendingCount > 0) {
      keyspace.boxes.freeSome();
      return true;
    }
    if (keyspace.expiry.expireOne()) return true;
    const db = this.choice === 'none' ? undefined : this.pickDatabase();
    if (!db) return false;
    if (this.choice === 'random') this.evict(db, this.pickKey(db));
    else if (this.choice === 'soonest') this.evictSoonest();
    else this.evictColdest(db);
    return true;
  }

  private evict(db: Database, ref: Ref): void {
    this.keyspace.stats.evictedKeys++;
    this.keyspace.drop(db.detachedEntryAt(ref), 'evicted');
  }

  private evictSoonest(): void {
    const db = this.keyspace.databases.reduce((best, one) =>
      one.deadlines.earliestMs < best.deadlines.earliestMs ? one : best,
    );
    const ref = db.deadlines.soonest();
    if (ref !== 0) this.evict(db, ref);
  }

  private evictColdest(sampled: Database): void {
    const { pool } = this;
    for (let left = this.keyspace.settings['maxmemory-samples']; left > 0; left--) {
      this.consider(sampled, this.pickKey(sampled));
    }
    for (let candidate = pool.pop(); candidate; candidate = pool.pop()) {
      const { db, hash, ref, access } = candidate;
      if (!db.table.holds(hash, ref)) continue;
      const page = db.table.arena.pageOf(ref);
      if (readAccess(page, ref) === access && (!this.isVolatileOnly || isVolatile(page, ref))) {
        return this.evict(db, ref);
      }
    }
  }

  private consider(db: Database, ref: Ref): void {
    const { pool, keyspace } = this;
    const access = readAccess(db.table.arena.pageOf(ref), ref);
    const coldness = keyspace.access.coldness(access);
    if (pool.length === POOL_SIZE) {
      if (coldness <= pool[0].coldness) return;
      pool.shift();
    }
    const candidate = { db, hash: db.table.hash(db.table.nameOf(ref)), ref, access, coldness };
    let index = pool.length;
    for (; index > 0 && pool[index - 1].coldness > coldness; index--) pool[index] = pool[index - 1];
    pool[index] = candidate;
  }

  private eligibleCount(db: Database): number {
    return this.isVolatileOnly ? db.deadlines.size : db.size;
  }

  /** In proportion to their keys, so that every key is as likely to be sampled. */
  private pickDatabase(): Database | undefined {
    const { databases, random } = this.keyspace;
    let total = 0;
    for (const db of databases) total += this.eligibleCount(db);
    let left = random.below(total);
    for (const db of databases) {
      left -= this.eligibleCount(db);
      if (left < 0) return db;
    }
    return undefined;
  }

  private pickKey({ table, deadlines }: Database): Ref {
    const { random } = this.keyspace;
    return this.isVolatileOnly ? deadlines.refAt(random.below(deadlines.size)) : table.pick(random);
  }
}
