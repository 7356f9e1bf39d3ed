import { writeInteger, type Int64 } from '../../../bytes/integer.ts';
import { copyBytes, Slice } from '../../../bytes/slice.ts';
import { elementEnd, elementEquals, LONG, readElement, writePrefix } from '../../memory/element.ts';
import { COUNT_SIZE } from '../../memory/region.ts';
import type { Span } from './span.ts';
import { copyWords, STAGED_BYTES, staging, stagingView } from './staging.ts';

/** The most items that are packed here. It also bounds what names that are chosen to collide can cost. */
export const MOST_ITEMS = 512;

/** What follows a string: its value, or its length again. */
export const Layout = { pairs: 0, list: 1 } as const;
export type Layout = (typeof Layout)[keyof typeof Layout];

const AREA_BYTES = 3 * STAGED_BYTES;
const SCORE_SIZE = 8;
/** For an item's lengths, its score, and what a copy by words runs over. */
const FRAME_BYTES = 32;
const SLOT_BITS = 11;
/** Where each name was seen, counted on from one collection to the next so that it needs no clearing. */
const lastSeen = new Int32Array(1 << SLOT_BITS);
let bytesSeen = 0;

const memory = new ArrayBuffer(AREA_BYTES);
const bytes = Buffer.from(memory);
const view = new DataView(memory);

/**
 * Where a small collection is packed before it is stored, in the layouts of `PackedPairs`, `PackedList` and
 * `PackedIntegers`. It only ever appends, and leaves the count to whoever stores it.
 */
class PackingArea {
  readonly bytes: Buffer = bytes;
  end = 0;

  clear(): void {
    this.end = COUNT_SIZE;
  }

  /** Whether there is room for an item of one or two strings, neither longer than this, and then for all that is staged. */
  fits(length: number): boolean {
    return this.end + length * 2 + FRAME_BYTES <= AREA_BYTES - STAGED_BYTES;
  }

  /** For whoever pauses, and lets others use the area. Returns a function that puts back what it holds now. */
  setAside(): () => void {
    const held = new Slice(bytes, 0, this.end).clone();
    return () => void (this.end = held.copyTo(bytes, 0));
  }

  /** Copies all but the count to the same place in a stored value. */
  copyTo(target: Buffer, start: number): void {
    target.set(new Uint8Array(memory, COUNT_SIZE, this.end - COUNT_SIZE), start + COUNT_SIZE);
  }

  /** A name or a value. */
  element({ bytes: source, start, end }: Span): void {
    const length = end - start;
    const at = writePrefix(length, bytes, this.end);
    this.end = at + length;
    if (source === staging) copyWords(stagingView, start, view, at, length);
    else copyBytes(source, start, end, bytes, at);
  }

  /** Puts a short string from `staging` at an offset, and returns the next. The caller moves `end`. */
  putShort(layout: Layout, start: number, length: number, at: number): number {
    bytes[at] = length;
    copyWords(stagingView, start, view, at + 1, length);
    if (layout === Layout.pairs) return at + 1 + length;
    bytes[at + 1 + length] = length;
    return at + 2 + length;
  }

  emptyElement(): void {
    bytes[this.end++] = 0;
  }

  score(score: number): void {
    bytes[this.end] = SCORE_SIZE;
    view.setFloat64(this.end + 1, score, true);
    this.end += 1 + SCORE_SIZE;
  }

  listItem(item: Span): void {
    const length = item.end - item.start;
    this.element(item);
    if (length >= LONG) this.end = bytes.writeInt32LE(length, this.end);
    bytes[this.end++] = Math.min(length, LONG);
  }

  /** `width` has room for the digits and their length. */
  integerCell(value: Int64, width: number): void {
    const at = this.end;
    bytes[at] = writeInteger(value, bytes, at + 1) - at - 1;
    this.end = at + width;
  }

  /** For packed pairs. */
  hasNameTwice(): boolean {
    const { end } = this;
    if (bytesSeen + end > 2 ** 30) {
      lastSeen.fill(0);
      bytesSeen = 0;
    }
    const base = bytesSeen | 0;
    bytesSeen += end;
    for (let at = COUNT_SIZE; at < end;) {
      const nameEnd = elementEnd(bytes, at);
      let hash = 0;
      let index = at;
      for (; index + 4 < nameEnd; index += 4) hash = mixed(hash, view.getInt32(index, true));
      hash = mixed(hash, view.getInt32(index, true) << (8 * (index + 4 - nameEnd)));
      let slot = mixed(hash, 0) >>> (32 - SLOT_BITS);
      for (; lastSeen[slot] > base; slot = (slot + 1) % lastSeen.length) {
        if (elementEquals(bytes, lastSeen[slot] - base, readElement(bytes, at))) return true;
      }
      lastSeen[slot] = base + at;
      at = elementEnd(bytes, nameEnd);
    }
    return false;
  }
}

/** All readers share one, for the speed of a constant buffer. */
export const area: PackingArea = new PackingArea();

function mixed(hash: number, word: number): number {
  return Math.imul(hash ^ (hash >>> 15) ^ word, 0x9e3779b1);
}
