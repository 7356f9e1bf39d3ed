/**
 * Redis's packed list since version 7.
 *
 *   | total bytes: 4 | count: 2 | element | … | 0xff |
 *   element:  | encoding and data | their size, in 7-bit groups that can be read backward |
 *
 *   0xxxxxxx  a 7-bit integer        10xxxxxx  a string of up to 63 bytes
 *   110xxxxx  a 13-bit integer       1110xxxx  a string of up to 4,095 bytes
 *   0xf1 to 0xf4  an integer of 2, 3, 4 or 8 bytes      0xf0  a string with a 4-byte length
 */
import { LONGEST_INTEGER, writeInteger, type Int64 } from '../../../bytes/integer.ts';
import type { Slice } from '../../../bytes/slice.ts';
import { readSigned } from './digits.ts';
import { damaged } from './errors.ts';
import { area, Layout } from './packing-area.ts';
import { sliceOf, type Span } from './span.ts';
import { staging } from './staging.ts';

export const HEADER_SIZE = 6;
export const END = 0xff;
export const UNCOUNTED = 0xffff;
export const LONG_STRING = 0xf0;
export const FIRST_INTEGER = 0xf1;
const INTEGER_SIZES = [2, 3, 4, 8];

/** The strings of a packed encoding, one by one. It is checked as it is read. */
export interface Pack {
  /** Undefined at the end. A string outlasts one more call, so a pair can be held. */
  next(): Span | undefined;
}

/**
 * The shortest string whose size in reverse Redis 7 and Redis 8.8 write differently, so that neither can read
 * the other's. Streams have no other encoding, and get Redis 7's, as version 10 says.
 */
export const SHORTEST_DISPUTED_STRING = 2 ** 14 - 6;

/** Redis 7 takes another group one short of where it has to, and then the first is zero. */
export function groupCount(size: number): number {
  if (size < 2 ** 7) return 1;
  if (size < 2 ** 14 - 1) return 2;
  if (size < 2 ** 21 - 1) return 3;
  return size < 2 ** 28 - 1 ? 4 : 5;
}

export function groupOf(size: number, index: number, count: number): number {
  return ((size >>> (7 * (count - 1 - index))) & 0x7f) | (index === 0 ? 0 : 0x80);
}

const digits = Buffer.allocUnsafeSlow(2 * LONGEST_INTEGER);

export class ListpackReader implements Pack {
  private readonly bytes: Buffer;
  /** The offset of the end mark. */
  private readonly last: number;
  private readonly statedCount: number;
  private readonly even: Span;
  private readonly odd: Span;
  private at: number;
  private count = 0;

  constructor({ bytes, start, end }: Slice) {
    if (end - start <= HEADER_SIZE || bytes.readUInt32LE(start) !== end - start || bytes[end - 1] !== END) {
      throw damaged('a listpack does not have the size that it states');
    }
    this.bytes = bytes;
    this.last = end - 1;
    this.statedCount = bytes[start + 4] | (bytes[start + 5] << 8);
    this.even = { bytes, start, end };
    this.odd = { bytes, start, end };
    this.at = start + HEADER_SIZE;
  }

  /** Of what has yet to be read. */
  get byteSize(): number {
    return this.last - this.at;
  }

  next(): Span | undefined {
    const element = this.read();
    if (element === undefined || typeof element === 'object') return element;
    const start = (this.count & 1) * LONGEST_INTEGER;
    return this.span(digits, start, writeInteger(element, digits, start));
  }

  /** The next element as it is stored, or undefined at the end. A string lasts as long as the listpack. */
  element(): Slice | Int64 | undefined {
    const element = this.read();
    return typeof element === 'object' ? sliceOf(element) : element;
  }

  /**
   * Moves the next items to the packing area, for as long as they are made of short strings, as most are. Returns
   * how many it moved. Whatever stops it, damage too, is left for `next`.
   */
  moveRun(layout: Layout, mostItems: number, longest: number): number {
    if (this.bytes !== staging) return 0;
    const { last } = this;
    const shift = layout === Layout.pairs ? 1 : 0;
    const longestShort = Math.min(longest, 0x3f);
    let { at } = this;
    let out = area.end;
    let strings = 0;
    while (strings < mostItems << shift) {
      const length = staging[at] - 0x80;
      const end = at + 1 + length;
      if (length < 0 || length > longestShort || end >= last || staging[end] !== length + 1) break;
      out = area.putShort(layout, at + 1, length, out);
      at = end + 1;
      if ((++strings & shift) !== 0) continue;
      this.at = at;
      area.end = out;
    }
    this.count += strings & ~shift;
    return strings >> shift;
  }

  /** It is kept short, so that V8 puts it inside the loop that calls it. */
  private read(): Span | Int64 | undefined {
    const { bytes, at } = this;
    const first = bytes[at];
    return first >> 6 === 2 ? this.span(bytes, at + 1, this.pass(1 + (first & 0x3f))) : this.readOther(first);
  }

  private readOther(first: number): Span | Int64 | undefined {
    const { bytes, at } = this;
    if (at === this.last) {
      if (this.statedCount === this.count || this.statedCount === UNCOUNTED) return undefined;
      throw damaged('a listpack does not have the count that it states');
    }
    if (first < 0x80) {
      this.pass(1);
      return first;
    }
    if (first < 0xe0) {
      this.pass(2);
      return (((first << 8) | bytes[at + 1]) << 19) >> 19;
    }
    if (first < LONG_STRING) {
      return this.span(bytes, at + 2, this.pass(2 + (((first & 0x0f) << 8) | bytes[at + 1])));
    }
    if (first === LONG_STRING && at + 5 < this.last) {
      return this.span(bytes, at + 5, this.pass(5 + bytes.readUInt32LE(at + 1)));
    }
    if (first === LONG_STRING || first >= FIRST_INTEGER + INTEGER_SIZES.length) throw badElement();
    const size = INTEGER_SIZES[first - FIRST_INTEGER];
    this.pass(1 + size);
    return readSigned(bytes, at + 1, size);
  }

  private span(bytes: Buffer, start: number, end: number): Span {
    const span = this.count & 1 ? this.odd : this.even;
    if (span.bytes !== bytes) span.bytes = bytes;
    span.start = start;
    span.end = end;
    return span;
  }

  /** Moves past an element whose encoding and data have this size, and returns where those end. */
  private pass(size: number): number {
    const end = this.at + size;
    const isShort = size < 0x80 && end < this.last && this.bytes[end] === size;
    this.at = isShort ? end + 1 : this.afterGroups(size, end);
    this.count++;
    return end | 0;
  }

  private afterGroups(size: number, end: number): number {
    let count = groupCount(size);
    // Redis 8.8 and Valkey 9 leave out that zero.
    if (count > 1 && groupOf(size, 0, count) === 0 && this.bytes[end] !== 0) count--;
    if (end + count > this.last) throw badElement();
    for (let index = 0; index < count; index++) {
      if (this.bytes[end + index] !== groupOf(size, index, count)) throw badElement();
    }
    return (end + count) | 0;
  }
}

function badElement(): Error {
  return damaged('a listpack has a malformed element');
}
