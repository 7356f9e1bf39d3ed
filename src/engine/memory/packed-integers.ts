import { parseInt64 } from '../../bytes/integer.ts';
import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import { elementSize, readElement, writeElement } from './element.ts';
import type { Pairs, PairVisitor } from './pairs.ts';
import type { Random } from './random.ts';
import { COUNT_SIZE, readCount, writeCount, type Region } from './region.ts';

const MINUS = 0x2d;

/**
 * A small set of integers in ascending order, which is the order that programs see in Redis. They are kept
 * as their digits, in cells of equal width, so that a search can bisect and a reply needs no conversion.
 *
 *   | count: 2 | element, padded | element, padded | …
 */
export class PackedIntegers implements Pairs {
  private readonly region: Region;

  constructor(region: Region) {
    this.region = region;
  }

  static accepts(name: Slice): boolean {
    return parseInt64(name) !== undefined;
  }

  get size(): number {
    return readCount(this.region);
  }

  get(name: Slice): Slice | undefined {
    return this.search(name) >= 0 ? EMPTY_SLICE : undefined;
  }

  /** The name must be one that `accepts` allows. */
  set(name: Slice): boolean {
    const { region, size } = this;
    const found = this.search(name);
    if (found >= 0) return false;
    const oldWidth = this.width();
    const width = Math.max(oldWidth, elementSize(name.length));
    const index = ~found;
    if (width === oldWidth) region.splice(this.cell(index, width), 0, width);
    else {
      region.splice(region.end, 0, (size + 1) * width - size * oldWidth);
      for (let moved = size - 1; moved >= 0; moved--) {
        const from = this.cell(moved, oldWidth);
        region.bytes.copyWithin(this.cell(moved < index ? moved : moved + 1, width), from, from + oldWidth);
      }
    }
    writeElement(name, region.bytes, this.cell(index, width));
    writeCount(region, size + 1);
    return true;
  }

  delete(name: Slice): boolean {
    const index = this.search(name);
    if (index < 0) return false;
    const width = this.width();
    this.region.splice(this.cell(index, width), width, 0);
    writeCount(this.region, this.size - 1);
    return true;
  }

  forEach(visit: PairVisitor): void {
    const { bytes, end } = this.region;
    const width = this.width();
    for (let at = this.cell(0, width); at < end; at += width) visit(readElement(bytes, at), EMPTY_SLICE);
  }

  scan(_cursor: number, _count: number, visit: PairVisitor): number {
    this.forEach(visit);
    return 0;
  }

  pick(random: Random, visit: PairVisitor): void {
    visit(readElement(this.region.bytes, this.cell(random.below(this.size), this.width())), EMPTY_SLICE);
  }

  private width(): number {
    return ((this.region.end - this.region.start - COUNT_SIZE) / (this.size || 1)) | 0;
  }

  private cell(index: number, width: number): number {
    return this.region.start + COUNT_SIZE + index * width;
  }

  /** The index of the name, or the complement of the index at which it belongs. */
  private search(name: Slice): number {
    if (name.length === 0) return -1;
    const width = this.width();
    let low = 0;
    let high = this.size;
    while (low < high) {
      const middle = (low + high) >> 1;
      const order = compareIntegers(readElement(this.region.bytes, this.cell(middle, width)), name);
      if (order === 0) return middle;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return ~low;
  }
}

function compareIntegers(left: Slice, right: Slice): number {
  const isNegative = left.at(0) === MINUS;
  if (isNegative !== (right.at(0) === MINUS)) return isNegative ? -1 : 1;
  const order = left.length - right.length || left.compare(right);
  return isNegative ? 0 - order : order;
}
