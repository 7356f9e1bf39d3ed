import { LONGEST_INTEGER } from '../../bytes/integer.ts';
import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import { TYPE_NAMES } from '../keyspace/record.ts';
import type { Value } from '../keyspace/value.ts';
import { PackedIntegers } from '../memory/packed-integers.ts';
import { PackedPairs } from '../memory/packed-pairs.ts';
import { PairTable } from '../memory/pair-table.ts';
import type { Pairs } from '../memory/pairs.ts';
import { COUNT_SIZE } from '../memory/region.ts';
import { needsBox } from './packing.ts';

const ENCODINGS = ['intset', 'listpack', 'hashtable'];
const INTSET = 0;
const LISTPACK = 1;
const HASHTABLE = 2;

export class SetValue implements Value {
  static readonly code = TYPE_NAMES.indexOf('set');
  static readonly emptyLength = COUNT_SIZE;
  readonly entry: Entry;
  private pairs: Pairs;

  constructor(entry: Entry) {
    this.entry = entry;
    this.pairs =
      (entry.box as PairTable | undefined) ??
      (entry.encoding === INTSET ? new PackedIntegers(entry) : new PackedPairs(entry));
  }

  get size(): number {
    return this.pairs.size;
  }

  get members(): Omit<Pairs, 'set'> {
    return this.pairs;
  }

  /** With more members than this, a set is a table, and their order means nothing. */
  get mostPacked(): number {
    const { settings } = this.entry.db.keyspace;
    return Math.max(settings['set-max-intset-entries'], settings['set-max-listpack-entries']);
  }

  has(member: Slice): boolean {
    return this.pairs.get(member) !== undefined;
  }

  /** A stored member in a form that outlasts the removal of others, which moves a packed set's bytes. */
  keep(member: Slice): Slice {
    return this.pairs instanceof PairTable ? member : member.clone();
  }

  /** Returns whether the member is new. */
  add(member: Slice): boolean {
    if (!(this.pairs instanceof PairTable)) {
      const encoding = this.encodingWith(member);
      const isTooLarge = needsBox(this.entry, encoding === HASHTABLE, this.size + 1, member.length);
      if (isTooLarge || encoding !== this.entry.encoding) {
        if (this.has(member)) return false;
        this.convert(encoding, isTooLarge);
      }
    }
    return this.pairs.set(member, EMPTY_SLICE);
  }

  /** If this set is empty, and would need a table for the members of another, it copies that one's. */
  takeCopyOf(source: SetValue): boolean {
    const { entry } = this;
    if (this.size > 0 || entry.box || source.size <= this.mostPacked || !(source.pairs instanceof PairTable))
      return false;
    this.box(source.pairs.clone());
    entry.encoding = HASHTABLE;
    return true;
  }

  /** Redis chooses an encoding by how many members are being added at once, before it sees which are new. */
  expect(first: Slice, count: number): void {
    const { encoding } = this.entry;
    const { settings } = this.entry.db.keyspace;
    const isIntset = encoding === INTSET && (this.size > 0 || PackedIntegers.accepts(first));
    if (encoding === HASHTABLE || (isIntset && count <= settings['set-max-intset-entries'])) return;
    const isListpack = count <= settings['set-max-listpack-entries'] && !(isIntset && this.size > 0);
    this.convert(isListpack ? LISTPACK : HASHTABLE, false);
  }

  isSpent(): boolean {
    return this.size === 0;
  }

  encodingName(): string {
    return ENCODINGS[this.entry.encoding];
  }

  private encodingWith(member: Slice): number {
    const { encoding } = this.entry;
    const { settings } = this.entry.db.keyspace;
    if (encoding === INTSET && PackedIntegers.accepts(member)) {
      return this.size < settings['set-max-intset-entries'] ? INTSET : HASHTABLE;
    }
    let longest = member.length;
    if (encoding === INTSET && settings['set-max-listpack-value'] < LONGEST_INTEGER) {
      this.pairs.forEach((digits) => (longest = Math.max(longest, digits.length)));
    }
    const fits =
      this.size < settings['set-max-listpack-entries'] && longest <= settings['set-max-listpack-value'];
    return encoding !== HASHTABLE && fits ? LISTPACK : HASHTABLE;
  }

  private box(table: PairTable): void {
    this.entry.setBox(table);
    this.pairs = table;
  }

  private convert(encoding: number, isTooLarge: boolean): void {
    const { entry, pairs } = this;
    const { arena, random } = entry.db.keyspace;
    if (isTooLarge) this.box(PairTable.copyOf(arena, random, pairs));
    else if (pairs instanceof PackedIntegers) {
      if (pairs.size > 0) entry.assign(PackedPairs.pack(pairs));
      this.pairs = new PackedPairs(entry);
    }
    entry.encoding = encoding;
  }
}
