import type { Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import { TYPE_NAMES } from '../keyspace/record.ts';
import type { Value } from '../keyspace/value.ts';
import { PackedPairs } from '../memory/packed-pairs.ts';
import { PairTable } from '../memory/pair-table.ts';
import type { Pairs } from '../memory/pairs.ts';
import { COUNT_SIZE } from '../memory/region.ts';
import { needsBox } from './packing.ts';

const ENCODINGS = ['listpack', 'hashtable'];
const HASHTABLE = 1;

export class HashValue implements Value {
  static readonly code = TYPE_NAMES.indexOf('hash');
  static readonly emptyLength = COUNT_SIZE;
  readonly entry: Entry;
  private pairs: Pairs;

  constructor(entry: Entry) {
    this.entry = entry;
    this.pairs = (entry.box as PairTable | undefined) ?? new PackedPairs(entry);
  }

  get size(): number {
    return this.pairs.size;
  }

  get fields(): Omit<Pairs, 'set'> {
    return this.pairs;
  }

  /** Returns whether the field is new. */
  set(field: Slice, value: Slice): boolean {
    if (this.pairs instanceof PackedPairs) this.makeRoom(field, value);
    return this.pairs.set(field, value);
  }

  /** Redis chooses an encoding by how many fields are being set at once, before it sees which are new. */
  expect(count: number): void {
    if (count > this.entry.db.keyspace.settings['hash-max-listpack-entries']) this.entry.encoding = HASHTABLE;
  }

  isSpent(): boolean {
    return this.size === 0;
  }

  encodingName(): string {
    return ENCODINGS[this.entry.encoding];
  }

  private makeRoom(field: Slice, value: Slice): void {
    const { entry, pairs } = this;
    const { settings, arena, random } = entry.db.keyspace;
    const isTooLong = Math.max(field.length, value.length) > settings['hash-max-listpack-value'];
    if (isTooLong || (pairs.size >= settings['hash-max-listpack-entries'] && !pairs.get(field))) {
      entry.encoding = HASHTABLE;
    }
    if (!needsBox(entry, entry.encoding === HASHTABLE, pairs.size + 1, field.length + value.length)) return;
    const table = PairTable.copyOf(arena, random, pairs);
    entry.setBox(table);
    this.pairs = table;
  }
}
