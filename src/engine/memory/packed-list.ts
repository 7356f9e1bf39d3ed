import { copyBytes, type Slice } from '../../bytes/slice.ts';
import { elementEquals, LONG, prefixSize, readElement, writeElement } from './element.ts';
import { COUNT_SIZE, readCount, writeCount, type Region } from './region.ts';
import type { ItemVisitor, Sequence } from './sequence.ts';

export function itemSize(item: Slice): number {
  return prefixSize(item.length) * 2 + item.length;
}

/** Visits the items in a copy of a packed list's bytes. */
export function forEachItem({ bytes, start, end }: Slice, visit: (item: Slice) => void): void {
  for (let at = start + COUNT_SIZE; at < end; at = after(bytes, at)) visit(readElement(bytes, at));
}

/**
 * A short list in one region. An item is an element followed by its length again, so that it can be
 * reached from either end.
 *
 *   | count: 2 | length: 1 | bytes | length: 1 | 0xff | length: 4 | bytes | length: 4 | 0xff | …
 */
export class PackedList implements Sequence {
  private readonly region: Region;

  constructor(region: Region) {
    this.region = region;
  }

  get size(): number {
    return readCount(this.region);
  }

  get itemBytes(): number {
    return this.region.end - this.region.start - COUNT_SIZE;
  }

  at(index: number): Slice {
    return readElement(this.region.bytes, this.offsetOf(index));
  }

  insert(index: number, item: Slice): void {
    this.write(this.offsetOf(index), 0, item);
    writeCount(this.region, this.size + 1);
  }

  replace(index: number, item: Slice): void {
    const at = this.offsetOf(index);
    this.write(at, after(this.region.bytes, at) - at, item);
  }

  removeRange(from: number, count: number): void {
    const at = this.offsetOf(from);
    this.region.splice(at, this.offsetOf(from + count) - at, 0);
    writeCount(this.region, this.size - count);
  }

  removeCopies(item: Slice, limit: number, isFromTail: boolean): number {
    const { region } = this;
    const size = itemSize(item);
    let removed = 0;
    let at = isFromTail ? region.end : region.start + COUNT_SIZE;
    for (let left = this.size; left > 0 && removed < limit; left--) {
      if (isFromTail) at = before(region.bytes, at);
      if (elementEquals(region.bytes, at, item)) {
        at = region.splice(at, size, 0);
        removed++;
      } else if (!isFromTail) at = after(region.bytes, at);
    }
    writeCount(region, this.size - removed);
    return removed;
  }

  /** `skipped` is how many items the walk passed before it came to this list. */
  walk(
    from: number,
    count: number,
    isBackward: boolean,
    visit: ItemVisitor,
    only?: Slice,
    skipped = 0,
  ): boolean {
    const { bytes } = this.region;
    let at = this.offsetOf(isBackward ? from + 1 : from);
    for (let passed = skipped; passed < skipped + count; passed++) {
      if (isBackward) at = before(bytes, at);
      const isWanted = only === undefined || elementEquals(bytes, at, only);
      if (isWanted && visit(readElement(bytes, at), passed) === true) return true;
      if (!isBackward) at = after(bytes, at);
    }
    return false;
  }

  /** Moves the items from `index` on to the end of another list. */
  moveTail(index: number, target: PackedList): void {
    const { bytes, end } = this.region;
    const at = this.offsetOf(index);
    const count = this.size - index;
    const gap = target.region.splice(target.region.end, 0, end - at);
    copyBytes(bytes, at, end, target.region.bytes, gap);
    writeCount(target.region, target.size + count);
    this.removeRange(index, count);
  }

  private offsetOf(index: number): number {
    const { bytes, start, end } = this.region;
    const fromTail = this.size - index;
    let at = index <= fromTail ? start + COUNT_SIZE : end;
    if (index <= fromTail) for (let left = index; left > 0; left--) at = after(bytes, at);
    else for (let left = fromTail; left > 0; left--) at = before(bytes, at);
    return at;
  }

  private write(at: number, removed: number, item: Slice): void {
    const gap = this.region.splice(at, removed, itemSize(item));
    const { bytes } = this.region;
    const trailer = writeElement(item, bytes, gap);
    if (item.length < LONG) bytes[trailer] = item.length;
    else bytes[bytes.writeInt32LE(item.length, trailer)] = LONG;
  }
}

function after(bytes: Buffer, at: number): number {
  return at + (bytes[at] === LONG ? bytes.readInt32LE(at + 1) + 10 : bytes[at] + 2);
}

function before(bytes: Buffer, at: number): number {
  return at - (bytes[at - 1] === LONG ? bytes.readInt32LE(at - 5) + 10 : bytes[at - 1] + 2);
}
