import { writeInteger, type Int64 } from '../../../bytes/integer.ts';
import { copyBytes, type Slice } from '../../../bytes/slice.ts';
import { elementEnd, elementEquals, LONG, readElement, writePrefix } from '../../memory/element.ts';
import { COUNT_SIZE } from '../../memory/region.ts';
import { OVERRUN_BYTES, staging, stagingView, viewOf } from './staging.ts';

/** The most items that are packed here. It also bounds what names that are chosen to collide can cost. */
export const MOST_ITEMS = 512;

const FIRST_BYTES = 512;
const SCORE_SIZE = 8;
/** For the lengths on both sides of a string. */
const FRAME_BYTES = 10;
const SLOT_BITS = 11;
/** Where each name was seen, counted on from one collection to the next so that it needs no clearing. */
const lastSeen = new Int32Array(1 << SLOT_BITS);
let bytesSeen = 0;

/**
 * Where a small collection is packed before it is stored, in the layouts of `PackedPairs`, `PackedList` and
 * `PackedIntegers`. It only ever appends, and leaves the count to whoever stores it.
 */
export class PackingArea {
  bytes: Buffer = Buffer.allocUnsafe(FIRST_BYTES);
  end = 0;
  private view = viewOf(this.bytes);

  clear(): this {
    this.end = COUNT_SIZE;
    return this;
  }

  /** A name or a value. */
  element({ bytes: source, start, end }: Slice): void {
    const length = end - start;
    const at = writePrefix(length, this.reserve(length), this.end);
    this.end = at + length;
    if (source !== staging) return void copyBytes(source, start, end, this.bytes, at);
    const { view } = this;
    for (let done = 0; done < length; done += 4)
      view.setInt32(at + done, stagingView.getInt32(start + done, true), true);
  }

  emptyElement(): void {
    this.reserve(0)[this.end++] = 0;
  }

  score(score: number): void {
    this.reserve(SCORE_SIZE)[this.end] = SCORE_SIZE;
    this.view.setFloat64(this.end + 1, score, true);
    this.end += 1 + SCORE_SIZE;
  }

  listItem(item: Slice): void {
    const { length } = item;
    this.element(item);
    if (length >= LONG) this.end = this.bytes.writeInt32LE(length, this.end);
    this.bytes[this.end++] = Math.min(length, LONG);
  }

  /** `width` has room for the digits and their length. */
  integerCell(value: Int64, width: number): void {
    const at = this.end;
    const bytes = this.reserve(width);
    bytes[at] = writeInteger(value, bytes, at + 1) - at - 1;
    this.end = at + width;
  }

  /** For packed pairs. */
  hasNameTwice(): boolean {
    const { bytes, view, end } = this;
    if (bytesSeen + end > 2 ** 30) {
      lastSeen.fill(0);
      bytesSeen = 0;
    }
    const base = bytesSeen;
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

  private reserve(length: number): Buffer {
    if (this.end + length + FRAME_BYTES + OVERRUN_BYTES > this.bytes.length) this.grow(length);
    return this.bytes;
  }

  private grow(length: number): void {
    this.bytes = Buffer.concat([this.bytes], (this.end + length + FRAME_BYTES + OVERRUN_BYTES) * 2);
    this.view = viewOf(this.bytes);
  }
}

function mixed(hash: number, word: number): number {
  return Math.imul(hash ^ (hash >>> 15) ^ word, 0x9e3779b1);
}
