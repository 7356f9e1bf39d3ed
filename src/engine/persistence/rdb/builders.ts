/**
 * A collection is built from its items in two stages. While it is small they are only put one after another,
 * and checked together at the end. Once it is not, it is stored, and its type's handle adds the rest.
 */
import { integerSlice, parseInt64, type Int64 } from '../../../bytes/integer.ts';
import { EMPTY_SLICE, Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value, ValueType } from '../../keyspace/value.ts';
import { CHUNK_BYTES, type ChunkedList } from '../../memory/chunked-list.ts';
import { elementSize, prefixSize, readElement } from '../../memory/element.ts';
import { COUNT_SIZE, writeCount } from '../../memory/region.ts';
import { HashValue } from '../../types/hash.ts';
import { ListValue } from '../../types/list.ts';
import { SetValue } from '../../types/set.ts';
import { SortedSetValue } from '../../types/sorted-set.ts';
import { damaged } from './errors.ts';
import type { IntsetReader } from './intset.ts';
import { ListpackReader, type Pack } from './listpack.ts';
import { area, Layout, MOST_ITEMS } from './packing-area.ts';
import { sliceOf, type Span } from './span.ts';

/** Below the least that `list-max-listpack-size` can allow. */
const MOST_LIST_BYTES = 4000;

export function createValue<Handle extends Value>(entry: Entry, type: ValueType<Handle>): Handle {
  const value = entry.db.create(entry, type, false);
  // Whoever reads a value removes it on failure, and no command that runs meanwhile may.
  entry.db.keyspace.newborn = undefined;
  return value;
}

/** The first stage. Builders hold one and share no base class, since V8 is slow to run a method on several classes. */
class Packing {
  readonly entry: Entry;
  /** Redis chooses an encoding by how many items the data says there are. */
  readonly statedCount: number;
  count = 0;
  private room: number;
  private readonly longest: number;

  constructor(entry: Entry, statedCount: number, mostItems: number, longest: number) {
    this.entry = entry;
    area.clear();
    this.statedCount = statedCount;
    this.room = statedCount > mostItems ? 0 : Math.min(mostItems, MOST_ITEMS);
    this.longest = longest;
  }

  /** Whether an item may be packed, given the length that is limited. If so it is counted, and the caller packs it. */
  takes(length: number): boolean {
    if (this.count >= this.room || length > this.longest || !area.fits(length)) return false;
    this.count++;
    return true;
  }

  /** Packs as many of the next items as a listpack can give in one go. */
  takeRun(pack: Pack, layout: Layout): void {
    if (pack instanceof ListpackReader && this.count < this.room && area.fits(0))
      this.count += pack.moveRun(layout, this.room - this.count, this.longest);
  }

  /** Creates the key with all that is packed. `expect` gets it while it is empty, to choose its encoding. */
  store<Handle extends Value>(type: ValueType<Handle>, expect?: (value: Handle) => void): Handle {
    const { entry } = this;
    this.room = 0;
    entry.reset(type.code, area.end, undefined, false);
    writeCount(entry, 0);
    const value = new type(entry);
    expect?.(value);
    area.copyTo(entry.bytes, entry.start);
    writeCount(entry, this.count);
    return value;
  }
}

/** Once a list is a chain of chunks, its items are packed again, a chunk at a time. */
export class ListBuilder {
  private readonly packing: Packing;
  private stored: ListValue | undefined = undefined;
  private chunks: ChunkedList | undefined = undefined;
  private chunkCount = 0;

  constructor(entry: Entry) {
    const limit = entry.db.keyspace.settings['list-max-listpack-size'];
    this.packing = new Packing(entry, 0, limit < 0 ? MOST_ITEMS : limit, MOST_LIST_BYTES);
  }

  addAll(pack: Pack): this {
    // A list is limited in its bytes too.
    if (pack instanceof ListpackReader && area.end + pack.byteSize <= MOST_LIST_BYTES)
      this.packing.takeRun(pack, Layout.list);
    for (let item = pack.next(); item; item = pack.next()) this.add(item);
    return this;
  }

  add(item: Span): void {
    const length = item.end - item.start;
    const end = area.end + prefixSize(length) * 2 + length;
    if (this.chunks && length < MOST_LIST_BYTES) {
      if (end > COUNT_SIZE + CHUNK_BYTES) this.endChunk();
      area.listItem(item);
      this.chunkCount++;
    } else if (this.packing.takes(end)) area.listItem(item);
    else {
      const list = this.value();
      list.insert(list.size, sliceOf(item));
      this.chunks = list.entry.box as ChunkedList | undefined;
      area.clear();
    }
  }

  /** Stores what has been packed. */
  value(): ListValue {
    if (this.chunkCount > 0) this.endChunk();
    return (this.stored ??= this.packing.store(ListValue));
  }

  private endChunk(): void {
    const packed = new Slice(area.bytes, 0, area.end);
    writeCount(packed, this.chunkCount);
    this.chunks!.appendChunk(packed);
    this.chunkCount = 0;
    area.clear();
  }
}

export class HashBuilder {
  private readonly packing: Packing;
  private stored: HashValue | undefined = undefined;

  constructor(entry: Entry, statedCount = 0) {
    const { settings } = entry.db.keyspace;
    const mostItems = settings['hash-max-listpack-entries'];
    this.packing = new Packing(entry, statedCount, mostItems, settings['hash-max-listpack-value']);
  }

  takeRun(pack: Pack): void {
    this.packing.takeRun(pack, Layout.pairs);
  }

  add(field: Span, value: Span): void {
    if (this.packing.takes(Math.max(field.end - field.start, value.end - value.start))) {
      area.element(field);
      area.element(value);
    } else if (!(this.stored ?? this.value()).set(sliceOf(field), sliceOf(value)))
      throw twice('a hash', 'field');
  }

  value(): HashValue {
    if (this.stored) return this.stored;
    const { packing } = this;
    if (area.hasNameTwice()) throw twice('a hash', 'field');
    return (this.stored = packing.store(HashValue, (hash) => hash.expect(packing.statedCount)));
  }
}

export class SetBuilder {
  private readonly packing: Packing;
  /** The first member decides, unless the constructor is told. */
  private holdsIntegers: boolean | undefined;
  private stored: SetValue | undefined = undefined;

  constructor(entry: Entry, statedCount: number, holdsIntegers?: boolean) {
    const { settings } = entry.db.keyspace;
    const mostItems = settings['set-max-listpack-entries'];
    this.packing = new Packing(entry, statedCount, mostItems, settings['set-max-listpack-value']);
    this.holdsIntegers = holdsIntegers;
  }

  add(member: Span): void {
    const { packing } = this;
    this.holdsIntegers ??= parseInt64(sliceOf(member)) !== undefined;
    if (!this.holdsIntegers && packing.takes(member.end - member.start)) {
      area.element(member);
      area.emptyElement();
    } else if (!(this.stored ?? this.value()).add(sliceOf(member))) throw twice('a set', 'member');
  }

  /** Adds every member of a set that holds integers. */
  addIntset(intset: IntsetReader): void {
    const { packing } = this;
    const { count } = intset;
    const mostItems = Math.min(packing.entry.db.keyspace.settings['set-max-intset-entries'], MOST_ITEMS);
    if (count === 0 || count > mostItems) {
      for (let index = 0; index < count; index++) this.add(integerSlice(intset.at(index)));
      return;
    }
    const width = Math.max(cellWidth(intset.at(0)), cellWidth(intset.at(count - 1)));
    for (let index = 0; index < count; index++) area.integerCell(intset.at(index), width);
    packing.count = count;
  }

  value(): SetValue {
    if (this.stored) return this.stored;
    const { packing } = this;
    if (this.holdsIntegers) return (this.stored = packing.store(SetValue));
    if (area.hasNameTwice()) throw twice('a set', 'member');
    return (this.stored = packing.store(SetValue, (set) => set.expect(EMPTY_SLICE, packing.statedCount)));
  }
}

function cellWidth(value: Int64): number {
  return elementSize(integerSlice(value).length);
}

export class SortedSetBuilder {
  private readonly packing: Packing;
  private stored: SortedSetValue | undefined = undefined;
  private lastScore = -Infinity;
  /** Where the last member was packed. */
  private lastAt = 0;
  private hasNegativeZero = false;

  constructor(entry: Entry, statedCount = 0) {
    const { settings } = entry.db.keyspace;
    const mostItems = settings['zset-max-listpack-entries'];
    this.packing = new Packing(entry, statedCount, mostItems, settings['zset-max-listpack-value']);
  }

  add(member: Span, score: number): void {
    if (Number.isNaN(score)) throw damaged('a sorted set has a score that is not a number');
    if (score === 0 && Object.is(score, -0)) this.hasNegativeZero = true;
    if (!this.stored && this.comesLast(member, score) && this.packing.takes(member.end - member.start)) {
      this.lastScore = score;
      this.lastAt = area.end;
      area.element(member);
      area.score(score);
      return;
    }
    if (!this.store().load(sliceOf(member), score)) throw twice('a sorted set', 'member');
  }

  /** Whether a negative zero lasts turns on the encoding, which is known only at the end. */
  value(): SortedSetValue {
    if (this.hasNegativeZero) this.store().settle();
    return this.store();
  }

  private store(): SortedSetValue {
    if (this.stored) return this.stored;
    const { packing } = this;
    if (area.hasNameTwice()) throw twice('a sorted set', 'member');
    return (this.stored = packing.store(SortedSetValue, (zset) => zset.expect(packing.statedCount)));
  }

  private comesLast(member: Span, score: number): boolean {
    if (score > this.lastScore || this.packing.count === 0) return true;
    return score === this.lastScore && sliceOf(member).compare(readElement(area.bytes, this.lastAt)) > 0;
  }
}

function twice(collection: string, item: string): Error {
  return damaged(`${collection} has the same ${item} twice`);
}
