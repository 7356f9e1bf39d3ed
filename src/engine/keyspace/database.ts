import type { Slice } from '../../bytes/slice.ts';
import { wrongType } from '../errors.ts';
import type { Ref } from '../memory/arena.ts';
import { HashTable } from '../memory/hash-table.ts';
import { DeadlineHeap } from './deadline-heap.ts';
import { Entry } from './entry.ts';
import type { Keyspace } from './keyspace.ts';
import { isVolatile, NAME_OFFSET, readDeadlineMs } from './record.ts';
import type { Value, ValueType } from './value.ts';

/** How a snapshot keeps hold of a table's keys as they were. It follows the table through SWAPDB. */
export interface Keeper {
  /** The key, which may not exist yet, is about to be changed or removed. */
  beforeChange(entry: Entry): void;
  /** The table has been flushed. The keeper calls `release` when it has done with it. */
  inherit(release: () => void): void;
}

/** One numbered set of keys. A key is looked up either to read or to write, and an expired one is never found. */
export class Database {
  readonly keyspace: Keyspace;
  readonly index: number;
  table: HashTable;
  deadlines: DeadlineHeap;
  keeper: Keeper | undefined = undefined;

  constructor(keyspace: Keyspace, index: number) {
    this.keyspace = keyspace;
    this.index = index;
    this.table = new HashTable(keyspace.arena, keyspace.random, NAME_OFFSET);
    this.deadlines = new DeadlineHeap(keyspace.arena);
  }

  get size(): number {
    return this.table.size;
  }

  /** Throws WRONGTYPE if the key holds something else. */
  forRead<Handle extends Value>(key: Slice, type: ValueType<Handle>): Handle | undefined {
    const entry = this.read(key);
    return entry && open(entry, type);
  }

  forWrite<Handle extends Value>(key: Slice, type: ValueType<Handle>): Handle | undefined {
    const entry = this.claim(key);
    return entry.exists ? open(entry, type) : undefined;
  }

  /** Like `forWrite`, with a missing key made empty. The caller goes on to put something in it. */
  forFilling<Handle extends Value>(key: Slice, type: ValueType<Handle>): Handle {
    const entry = this.claim(key);
    return entry.exists ? open(entry, type) : this.create(entry, type);
  }

  /** Gives a claimed key an empty value. Unless this `announces` the new key, the caller does. */
  create<Handle extends Value>(entry: Entry, type: ValueType<Handle>, announces = true): Handle {
    entry.reset(type.code, type.emptyLength, undefined, announces);
    for (let at = entry.start; at < entry.end; at++) entry.bytes[at] = 0;
    const value = new type(entry);
    this.keyspace.newborn = value;
    return value;
  }

  /** Looks up a key of any type to read it. */
  read(key: Slice): Entry | undefined {
    const entry = this.inspect(key);
    if (entry) this.touch(entry);
    return entry;
  }

  /** Looks up a key of any type to write it. The entry may not exist yet. */
  claim(key: Slice): Entry {
    const entry = this.locate(key, true);
    this.keeper?.beforeChange(entry);
    if (entry.exists) this.touch(entry);
    return entry;
  }

  /** A read that does not count as a use of the key. */
  inspect(key: Slice, announcesMiss = true): Entry | undefined {
    const { keyspace } = this;
    const entry = this.locate(key);
    if (entry.exists) {
      keyspace.stats.hits++;
      return entry;
    }
    keyspace.stats.misses++;
    if (announcesMiss) keyspace.report(this, key, 'keymiss');
    return undefined;
  }

  /** A lookup that leaves no trace in the statistics either. */
  locate(key: Slice, isForWrite = false): Entry {
    const entry = this.stored(key);
    if (entry.exists && entry.isVolatile && this.isOverdue(entry.ref))
      this.keyspace.expiry.expire(entry, isForWrite);
    return entry;
  }

  /** The record as it is stored, even if its time has passed. */
  stored(key: Slice): Entry {
    const hash = this.table.hash(key);
    return new Entry(this, key, hash, this.table.find(key, hash));
  }

  /** The entry of a record that a scan, a pick or the deadlines gave. Its `key` is good until the record changes. */
  entryAt(ref: Ref): Entry {
    const key = this.table.nameOf(ref);
    return new Entry(this, key, this.table.hash(key), ref);
  }

  /** The same, with a key of its own, for a record that is about to be changed or removed. */
  detachedEntryAt(ref: Ref): Entry {
    const key = this.table.nameOf(ref).clone();
    return new Entry(this, key, this.table.hash(key), ref);
  }

  isOverdue(ref: Ref): boolean {
    const page = this.table.arena.pageOf(ref);
    return isVolatile(page, ref) && readDeadlineMs(page, ref) < this.keyspace.moment.nowMs;
  }

  /** Exchanges all keys with another database. */
  swapWith(other: Database): void {
    [this.table, other.table] = [other.table, this.table];
    [this.deadlines, other.deadlines] = [other.deadlines, this.deadlines];
    [this.keeper, other.keeper] = [other.keeper, this.keeper];
  }

  private touch(entry: Entry): void {
    if (this.keyspace.recordsAccess) entry.access = this.keyspace.access.touched(entry.access);
  }
}

/** Throws WRONGTYPE if the entry holds something else. */
export function open<Handle extends Value>(entry: Entry, type: ValueType<Handle>): Handle {
  if (entry.type !== type.code) throw wrongType();
  return new type(entry);
}
