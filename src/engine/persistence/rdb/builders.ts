/**
 * A collection is built from its items in two stages. While it is small they are only put one after another,
 * and checked together at the end. Once it is not, it is stored, and its type's handle adds the rest.
 */
import { EMPTY_SLICE, type Slice } from '../../../bytes/slice.ts';
import type { Settings } from '../../config/directives.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value, ValueType } from '../../keyspace/value.ts';
import { readElement } from '../../memory/element.ts';
import { PackedIntegers } from '../../memory/packed-integers.ts';
import { itemSize, PackedList } from '../../memory/packed-list.ts';
import { PackedPairs } from '../../memory/packed-pairs.ts';
import { packScore } from '../../memory/ranking.ts';
import { HashValue } from '../../types/hash.ts';
import { ListValue } from '../../types/list.ts';
import { SetValue } from '../../types/set.ts';
import { SortedSetValue } from '../../types/sorted-set.ts';
import { damaged } from './errors.ts';
import { MOST_ITEMS, type PackingArea } from './packing-area.ts';

/** Below the least that `list-max-listpack-size` can allow. */
const MOST_LIST_BYTES = 4000;

export function createValue<Handle extends Value>(entry: Entry, type: ValueType<Handle>): Handle {
  const value = entry.db.create(entry, type, false);
  // Whoever reads a value removes it on failure, and no command that runs meanwhile may.
  entry.db.keyspace.newborn = undefined;
  return value;
}

abstract class Builder<Handle extends Value> {
  protected readonly area: PackingArea;
  protected readonly settings: Settings;
  /** How many items the data says there are, or 0. Redis chooses an encoding by it. */
  protected readonly statedCount: number;
  protected packedCount = 0;
  protected stored: Handle | undefined = undefined;
  private readonly entry: Entry;

  constructor(entry: Entry, area: PackingArea, statedCount = 0) {
    this.entry = entry;
    this.area = area.clear();
    this.settings = entry.db.keyspace.settings;
    this.statedCount = statedCount;
  }

  /** Stores what has been packed, if that is yet to be done. */
  value(): Handle {
    return (this.stored ??= this.store(this.entry));
  }

  protected abstract store(entry: Entry): Handle;

  protected canPack(mostItems: number): boolean {
    return (
      !this.stored &&
      this.packedCount < mostItems &&
      this.packedCount < MOST_ITEMS &&
      this.statedCount <= mostItems
    );
  }
}

export class ListBuilder extends Builder<ListValue> {
  private readonly items = new PackedList(this.area);

  add(item: Slice): void {
    const limit = this.settings['list-max-listpack-size'];
    if (this.canPack(limit < 0 ? MOST_ITEMS : limit) && this.area.end + itemSize(item) <= MOST_LIST_BYTES) {
      this.items.insert(this.packedCount++, item);
    } else {
      const list = this.value();
      list.insert(list.size, item);
    }
  }

  protected store(entry: Entry): ListValue {
    const list = createValue(entry, ListValue);
    entry.assign(this.area.contents());
    return list;
  }
}

export class HashBuilder extends Builder<HashValue> {
  private readonly pairs = new PackedPairs(this.area);

  add(field: Slice, value: Slice): void {
    const { settings } = this;
    const isShort = Math.max(field.length, value.length) <= settings['hash-max-listpack-value'];
    if (isShort && this.canPack(settings['hash-max-listpack-entries'])) {
      this.pairs.insertAt(this.area.end, field, value);
      this.packedCount++;
    } else if (!this.value().set(field, value)) throw twice('a hash', 'field');
  }

  protected store(entry: Entry): HashValue {
    if (this.area.hasNameTwice(this.packedCount)) throw twice('a hash', 'field');
    const hash = createValue(entry, HashValue);
    entry.assign(this.area.contents());
    hash.expect(this.statedCount);
    return hash;
  }
}

export class SetBuilder extends Builder<SetValue> {
  /** The first member decides, unless this is set before it comes. */
  holdsIntegers: boolean | undefined = undefined;
  private readonly integers = new PackedIntegers(this.area);
  private readonly pairs = new PackedPairs(this.area);

  add(member: Slice): void {
    if (this.pack(member)) this.packedCount++;
    else if (!this.value().add(member)) throw twice('a set', 'member');
  }

  protected store(entry: Entry): SetValue {
    const set = createValue(entry, SetValue);
    if (!this.holdsIntegers) {
      if (this.area.hasNameTwice(this.packedCount)) throw twice('a set', 'member');
      set.expect(EMPTY_SLICE, this.statedCount);
    }
    entry.assign(this.area.contents());
    return set;
  }

  private pack(member: Slice): boolean {
    const { settings } = this;
    if ((this.holdsIntegers ??= PackedIntegers.accepts(member))) {
      const fits = this.canPack(settings['set-max-intset-entries']) && PackedIntegers.accepts(member);
      return fits && this.integers.set(member);
    }
    const fits =
      this.canPack(settings['set-max-listpack-entries']) &&
      member.length <= settings['set-max-listpack-value'];
    if (fits) this.pairs.insertAt(this.area.end, member, EMPTY_SLICE);
    return fits;
  }
}

export class SortedSetBuilder extends Builder<SortedSetValue> {
  private readonly pairs = new PackedPairs(this.area);
  private lastScore = -Infinity;
  /** Where the last member was packed. */
  private lastAt = 0;
  private hasNegativeZero = false;

  add(member: Slice, score: number): void {
    const { settings, area } = this;
    if (Number.isNaN(score)) throw damaged('a sorted set has a score that is not a number');
    this.hasNegativeZero ||= Object.is(score, -0);
    const isShort = member.length <= settings['zset-max-listpack-value'];
    if (isShort && this.canPack(settings['zset-max-listpack-entries']) && this.comesLast(member, score)) {
      this.lastScore = score;
      this.lastAt = area.end;
      this.pairs.insertAt(area.end, member, packScore(score));
      this.packedCount++;
      return;
    }
    const sortedSet = this.value();
    const { size } = sortedSet;
    sortedSet.setExactly(member, score);
    if (sortedSet.size === size) throw twice('a sorted set', 'member');
  }

  /** Whether a negative zero lasts turns on the encoding, which is known only at the end. */
  settledValue(): SortedSetValue {
    if (this.hasNegativeZero) this.value().settle();
    return this.value();
  }

  protected store(entry: Entry): SortedSetValue {
    if (this.area.hasNameTwice(this.packedCount)) throw twice('a sorted set', 'member');
    const sortedSet = createValue(entry, SortedSetValue);
    entry.assign(this.area.contents());
    sortedSet.expect(this.statedCount);
    return sortedSet;
  }

  private comesLast(member: Slice, score: number): boolean {
    if (score > this.lastScore || this.packedCount === 0) return true;
    return score === this.lastScore && member.compare(readElement(this.area.bytes, this.lastAt)) > 0;
  }
}

function twice(collection: string, item: string): Error {
  return damaged(`${collection} has the same ${item} twice`);
}
