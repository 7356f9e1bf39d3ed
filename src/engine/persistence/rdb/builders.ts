/**
 * A collection is built from its items in two stages. While it is small they are only put one after another,
 * and checked together at the end. Once it is not, it is stored, and its type's handle adds the rest.
 */
import { integerSlice, parseInt64, type Int64 } from '../../../bytes/integer.ts';
import { copyBytes, EMPTY_SLICE, type Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value, ValueType } from '../../keyspace/value.ts';
import { elementSize, readElement } from '../../memory/element.ts';
import { itemSize } from '../../memory/packed-list.ts';
import { COUNT_SIZE, writeCount } from '../../memory/region.ts';
import { HashValue } from '../../types/hash.ts';
import { ListValue } from '../../types/list.ts';
import { SetValue } from '../../types/set.ts';
import { SortedSetValue } from '../../types/sorted-set.ts';
import { damaged } from './errors.ts';
import type { IntsetReader } from './intset.ts';
import { MOST_ITEMS, type PackingArea } from './packing-area.ts';

/** Below the least that `list-max-listpack-size` can allow. */
const MOST_LIST_BYTES = 4000;

export function createValue<Handle extends Value>(entry: Entry, type: ValueType<Handle>): Handle {
  const value = entry.db.create(entry, type, false);
  // Whoever reads a value removes it on failure, and no command that runs meanwhile may.
  entry.db.keyspace.newborn = undefined;
  return value;
}

/** Creates the key with room for all that is packed, as an empty collection whose encoding can still be chosen. */
function allot<Handle extends Value>(entry: Entry, type: ValueType<Handle>, area: PackingArea): Handle {
  entry.reset(type.code, area.end, undefined, false);
  writeCount(entry, 0);
  return new type(entry);
}

function fill(entry: Entry, area: PackingArea, count: number): void {
  copyBytes(area.bytes, COUNT_SIZE, area.end, entry.bytes, entry.start + COUNT_SIZE);
  writeCount(entry, count);
}

/** How many may be packed. Redis chooses an encoding by how many items the data says there are. */
function packingRoom(mostItems: number, statedCount: number): number {
  return statedCount > mostItems ? 0 : Math.min(mostItems, MOST_ITEMS);
}

// The builders share no base class, since V8 is slow to run one method on objects of several classes.

export class ListBuilder {
  private readonly entry: Entry;
  private readonly area: PackingArea;
  private room: number;
  private packedCount = 0;
  private stored: ListValue | undefined = undefined;

  constructor(entry: Entry, area: PackingArea) {
    const limit = entry.db.keyspace.settings['list-max-listpack-size'];
    this.entry = entry;
    this.area = area.clear();
    this.room = packingRoom(limit < 0 ? MOST_ITEMS : limit, 0);
  }

  add(item: Slice): void {
    if (this.packedCount < this.room && this.area.end + itemSize(item) <= MOST_LIST_BYTES) {
      this.area.listItem(item);
      this.packedCount++;
    } else {
      const list = this.stored ?? this.value();
      list.insert(list.size, item);
    }
  }

  /** Stores what has been packed, if that is yet to be done. */
  value(): ListValue {
    if (this.stored) return this.stored;
    this.room = 0;
    this.stored = allot(this.entry, ListValue, this.area);
    fill(this.entry, this.area, this.packedCount);
    return this.stored;
  }
}

export class HashBuilder {
  private readonly entry: Entry;
  private readonly area: PackingArea;
  private readonly statedCount: number;
  private readonly longest: number;
  private room: number;
  private packedCount = 0;
  private stored: HashValue | undefined = undefined;

  constructor(entry: Entry, area: PackingArea, statedCount = 0) {
    const { settings } = entry.db.keyspace;
    this.entry = entry;
    this.area = area.clear();
    this.statedCount = statedCount;
    this.longest = settings['hash-max-listpack-value'];
    this.room = packingRoom(settings['hash-max-listpack-entries'], statedCount);
  }

  add(field: Slice, value: Slice): void {
    if (this.packedCount < this.room && field.length <= this.longest && value.length <= this.longest) {
      this.area.element(field);
      this.area.element(value);
      this.packedCount++;
    } else if (!(this.stored ?? this.value()).set(field, value)) throw twice('a hash', 'field');
  }

  value(): HashValue {
    if (this.stored) return this.stored;
    if (this.area.hasNameTwice()) throw twice('a hash', 'field');
    this.room = 0;
    this.stored = allot(this.entry, HashValue, this.area);
    this.stored.expect(this.statedCount);
    fill(this.entry, this.area, this.packedCount);
    return this.stored;
  }
}

export class SetBuilder {
  private readonly entry: Entry;
  private readonly area: PackingArea;
  private readonly statedCount: number;
  private readonly longest: number;
  /** The first member decides, unless the constructor is told. */
  private holdsIntegers: boolean | undefined;
  private room: number;
  private packedCount = 0;
  private stored: SetValue | undefined = undefined;

  constructor(entry: Entry, area: PackingArea, statedCount: number, holdsIntegers?: boolean) {
    const { settings } = entry.db.keyspace;
    this.entry = entry;
    this.area = area.clear();
    this.statedCount = statedCount;
    this.longest = settings['set-max-listpack-value'];
    this.holdsIntegers = holdsIntegers;
    this.room = packingRoom(settings['set-max-listpack-entries'], statedCount);
  }

  add(member: Slice): void {
    this.holdsIntegers ??= parseInt64(member) !== undefined;
    if (!this.holdsIntegers && this.packedCount < this.room && member.length <= this.longest) {
      this.area.element(member);
      this.area.emptyElement();
      this.packedCount++;
    } else if (!(this.stored ?? this.value()).add(member)) throw twice('a set', 'member');
  }

  /** Adds every member of a set that holds integers. */
  addIntset(intset: IntsetReader): void {
    const { count } = intset;
    if (
      count === 0 ||
      count > this.entry.db.keyspace.settings['set-max-intset-entries'] ||
      count > MOST_ITEMS
    ) {
      for (let index = 0; index < count; index++) this.add(integerSlice(intset.at(index)));
      return;
    }
    const width = Math.max(cellWidth(intset.at(0)), cellWidth(intset.at(count - 1)));
    for (let index = 0; index < count; index++) this.area.integerCell(intset.at(index), width);
    this.packedCount = count;
  }

  value(): SetValue {
    if (this.stored) return this.stored;
    const { area, holdsIntegers, statedCount } = this;
    if (!holdsIntegers && area.hasNameTwice()) throw twice('a set', 'member');
    this.room = 0;
    this.stored = allot(this.entry, SetValue, area);
    if (!holdsIntegers) this.stored.expect(EMPTY_SLICE, statedCount);
    fill(this.entry, area, this.packedCount);
    return this.stored;
  }
}

function cellWidth(value: Int64): number {
  return elementSize(integerSlice(value).length);
}

export class SortedSetBuilder {
  private readonly entry: Entry;
  private readonly area: PackingArea;
  private readonly statedCount: number;
  private readonly longest: number;
  private room: number;
  private packedCount = 0;
  private stored: SortedSetValue | undefined = undefined;
  private lastScore = -Infinity;
  /** Where the last member was packed. */
  private lastAt = 0;
  private hasNegativeZero = false;

  constructor(entry: Entry, area: PackingArea, statedCount = 0) {
    const { settings } = entry.db.keyspace;
    this.entry = entry;
    this.area = area.clear();
    this.statedCount = statedCount;
    this.longest = settings['zset-max-listpack-value'];
    this.room = packingRoom(settings['zset-max-listpack-entries'], statedCount);
  }

  add(member: Slice, score: number): void {
    const { area } = this;
    if (Number.isNaN(score)) throw damaged('a sorted set has a score that is not a number');
    this.hasNegativeZero ||= Object.is(score, -0);
    if (this.packedCount < this.room && member.length <= this.longest && this.comesLast(member, score)) {
      this.lastScore = score;
      this.lastAt = area.end;
      area.element(member);
      area.score(score);
      this.packedCount++;
      return;
    }
    const sortedSet = this.stored ?? this.store();
    const { size } = sortedSet;
    sortedSet.setExactly(member, score);
    if (sortedSet.size === size) throw twice('a sorted set', 'member');
  }

  /** Whether a negative zero lasts turns on the encoding, which is known only at the end. */
  value(): SortedSetValue {
    if (this.hasNegativeZero) this.store().settle();
    return this.store();
  }

  private store(): SortedSetValue {
    if (this.stored) return this.stored;
    if (this.area.hasNameTwice()) throw twice('a sorted set', 'member');
    this.room = 0;
    this.stored = allot(this.entry, SortedSetValue, this.area);
    this.stored.expect(this.statedCount);
    fill(this.entry, this.area, this.packedCount);
    return this.stored;
  }

  private comesLast(member: Slice, score: number): boolean {
    if (score > this.lastScore || this.packedCount === 0) return true;
    return score === this.lastScore && member.compare(readElement(this.area.bytes, this.lastAt)) > 0;
  }
}

function twice(collection: string, item: string): Error {
  return damaged(`${collection} has the same ${item} twice`);
}
