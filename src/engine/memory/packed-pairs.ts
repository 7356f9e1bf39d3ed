import { Slice } from '../../bytes/slice.ts';
import { elementEnd, elementEquals, elementSize, readElement, readValue, writeElement } from './element.ts';
import type { Pairs, PairVisitor } from './pairs.ts';
import type { Random } from './random.ts';
import { COUNT_SIZE, readCount, writeCount, type Region } from './region.ts';

export const NOT_FOUND = -1;

/**
 * A few pairs in one region, in the order of their insertion.
 *
 *   | count: 2 | name element | value element | name element | value element | …
 */
export class PackedPairs implements Pairs {
  readonly region: Region;
  /** The name that `get` last looked for, and where it was, since a write often reads the old value first. */
  private lastName: Slice | undefined = undefined;
  private lastAt = NOT_FOUND;

  constructor(region: Region) {
    this.region = region;
  }

  /** The bytes of a region that holds these pairs. */
  static pack(source: Pairs): Slice {
    let length = COUNT_SIZE;
    source.forEach((name, value) => (length += elementSize(name.length) + elementSize(value.length)));
    const bytes = Buffer.allocUnsafe(length);
    let at = bytes.writeUInt16LE(source.size);
    source.forEach((name, value) => (at = writeElement(value, bytes, writeElement(name, bytes, at))));
    return Slice.of(bytes);
  }

  get size(): number {
    return readCount(this.region);
  }

  get(name: Slice): Slice | undefined {
    const { bytes } = this.region;
    const at = (this.lastAt = this.find(name));
    this.lastName = name;
    return at === NOT_FOUND ? undefined : readValue(bytes, elementEnd(bytes, at));
  }

  set(name: Slice, value: Slice): boolean {
    const { region } = this;
    const at = this.findToChange(name);
    if (at === NOT_FOUND) {
      this.insertAt(region.end, name, value);
      return true;
    }
    const valueAt = elementEnd(region.bytes, at);
    const gap = region.splice(
      valueAt,
      elementEnd(region.bytes, valueAt) - valueAt,
      elementSize(value.length),
    );
    writeElement(value, region.bytes, gap);
    return false;
  }

  delete(name: Slice): boolean {
    const at = this.find(name);
    if (at !== NOT_FOUND) this.removeAt(at, 1);
    return at !== NOT_FOUND;
  }

  forEach(visit: PairVisitor): void {
    for (let at = this.first(); at < this.region.end;) at = this.visitAt(at, visit);
  }

  scan(_cursor: number, _count: number, visit: PairVisitor): number {
    this.forEach(visit);
    return 0;
  }

  pick(random: Random, visit: PairVisitor): void {
    this.visitAt(this.skip(this.first(), random.below(this.size)), visit);
  }

  /** The offset of the first pair. Offsets last until the next change. */
  first(): number {
    return this.region.start + COUNT_SIZE;
  }

  findToChange(name: Slice): number {
    const at = name === this.lastName ? this.lastAt : this.find(name);
    this.lastName = undefined;
    return at;
  }

  private find(name: Slice): number {
    const { bytes, end } = this.region;
    const { length } = name;
    // An empty name ends with its length.
    const lastByte = length > 0 ? name.at(length - 1) : 0;
    for (let at = this.first(); at < end;) {
      const nameEnd = elementEnd(bytes, at);
      if (bytes[nameEnd - 1] === lastByte && elementEquals(bytes, at, name)) return at;
      at = elementEnd(bytes, nameEnd);
    }
    return NOT_FOUND;
  }

  skip(from: number, count: number): number {
    const { bytes } = this.region;
    let at = from | 0;
    for (let left = count | 0; left > 0; left--) at = elementEnd(bytes, elementEnd(bytes, at));
    return at;
  }

  insertAt(at: number, name: Slice, value: Slice): void {
    const { region } = this;
    this.lastName = undefined;
    const gap = region.splice(at, 0, elementSize(name.length) + elementSize(value.length));
    writeElement(value, region.bytes, writeElement(name, region.bytes, gap));
    writeCount(region, this.size + 1);
  }

  removeAt(at: number, count: number): void {
    this.lastName = undefined;
    this.region.splice(at, this.skip(at, count) - at, 0);
    writeCount(this.region, this.size - count);
  }

  private visitAt(at: number, visit: PairVisitor): number {
    const { bytes } = this.region;
    const name = readElement(bytes, at);
    const end = elementEnd(bytes, name.end);
    visit(name, readValue(bytes, name.end));
    return end;
  }
}
