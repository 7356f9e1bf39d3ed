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
import { parseInt64, type Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';
import { ByteWriter } from '../../../bytes/writer.ts';
import { digitsOf, readSigned } from './digits.ts';
import { damaged } from './errors.ts';

const HEADER_SIZE = 6;
const END = 0xff;
const UNCOUNTED = 0xffff;
const LONG_STRING = 0xf0;
const FIRST_INTEGER = 0xf1;
const INTEGER_SIZES = [2, 3, 4, 8];

/** The strings of a packed encoding, one by one. It is checked as it is read. */
export interface Pack {
  /** Undefined at the end. */
  next(): Slice | undefined;
}

/**
 * The shortest string whose size in reverse Redis 7 and Redis 8.8 write differently, so that neither can read
 * the other's. Streams have no other encoding, and get Redis 7's, as version 10 says.
 */
export const SHORTEST_DISPUTED_STRING = 2 ** 14 - 6;

/** Redis 7 takes another group one short of where it has to, and then the first is zero. */
function groupCount(size: number): number {
  if (size < 2 ** 7) return 1;
  if (size < 2 ** 14 - 1) return 2;
  if (size < 2 ** 21 - 1) return 3;
  return size < 2 ** 28 - 1 ? 4 : 5;
}

function groupOf(size: number, index: number, count: number): number {
  return ((size >>> (7 * (count - 1 - index))) & 0x7f) | (index === 0 ? 0 : 0x80);
}

export class ListpackReader implements Pack {
  private readonly bytes: Buffer;
  /** The offset of the end mark. */
  private readonly last: number;
  private readonly statedCount: number;
  private at: number;
  private count = 0;

  constructor({ bytes, start, end }: Slice) {
    if (end - start <= HEADER_SIZE || bytes.readUInt32LE(start) !== end - start || bytes[end - 1] !== END) {
      throw damaged('a listpack does not have the size that it states');
    }
    this.bytes = bytes;
    this.last = end - 1;
    this.statedCount = bytes[start + 4] | (bytes[start + 5] << 8);
    this.at = start + HEADER_SIZE;
  }

  next(): Slice | undefined {
    const element = this.element();
    return element === undefined || typeof element === 'object' ? element : digitsOf(element);
  }

  /** The next element as it is stored, or undefined at the end. */
  element(): Slice | Int64 | undefined {
    const { bytes, at } = this;
    if (at === this.last) {
      if (this.statedCount === this.count || this.statedCount === UNCOUNTED) return undefined;
      throw damaged('a listpack does not have the count that it states');
    }
    const first = bytes[at];
    if (first < 0x80) {
      this.pass(1);
      return first;
    }
    if (first < 0xc0) return new Slice(bytes, at + 1, this.pass(1 + (first & 0x3f)));
    if (first < 0xe0) {
      this.pass(2);
      return (((first << 8) | bytes[at + 1]) << 19) >> 19;
    }
    if (first < LONG_STRING) {
      return new Slice(bytes, at + 2, this.pass(2 + (((first & 0x0f) << 8) | bytes[at + 1])));
    }
    if (first === LONG_STRING && at + 5 < this.last) {
      return new Slice(bytes, at + 5, this.pass(5 + bytes.readUInt32LE(at + 1)));
    }
    if (first === LONG_STRING || first >= FIRST_INTEGER + INTEGER_SIZES.length) throw badElement();
    const size = INTEGER_SIZES[first - FIRST_INTEGER];
    this.pass(1 + size);
    return readSigned(bytes, at + 1, size);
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

/** Builds one listpack after another. */
export class ListpackWriter {
  count = 0;
  private isTight = false;
  private readonly out = new ByteWriter(16 * 1024);

  get byteSize(): number {
    return this.out.length;
  }

  /** A tight one leaves out the group of zero that Redis 7 writes. */
  begin(isTight = false): this {
    this.isTight = isTight;
    this.out.clear();
    this.out.length = HEADER_SIZE;
    this.count = 0;
    return this;
  }

  /** Redis looks for digits only among the integers, so they must be stored as one. */
  string(value: Slice): void {
    const integer = parseInt64(value);
    if (integer !== undefined) return this.integer(integer);
    const { out } = this;
    const { length } = value;
    const bytes = out.reserve(length + 10);
    let at = out.length;
    if (length < 1 << 6) bytes[at++] = 0x80 | length;
    else if (length < 1 << 12) at = bytes.writeUInt16BE(0xe000 | length, at);
    else at = bytes.writeUInt32LE(length, bytes.writeUInt8(LONG_STRING, at));
    this.endElement(value.copyTo(bytes, at));
  }

  integer(value: Int64): void {
    const bytes = this.out.reserve(10);
    const at = this.out.length;
    if (typeof value === 'bigint' || value !== (value | 0)) {
      bytes[at] = FIRST_INTEGER + 3;
      this.endElement(bytes.writeBigInt64LE(BigInt(value), at + 1));
    } else if (value >= 0 && value < 0x80) {
      bytes[at] = value;
      this.endElement(at + 1);
    } else if (value === (value << 19) >> 19) {
      this.endElement(bytes.writeUInt16BE(0xc000 | (value & 0x1fff), at));
    } else {
      const size = value === (value << 16) >> 16 ? 2 : value === (value << 8) >> 8 ? 3 : 4;
      bytes[at] = FIRST_INTEGER + size - 2;
      bytes.writeInt32LE(value, at + 1);
      this.endElement(at + 1 + size);
    }
  }

  /** The result is good until the next `begin`. */
  end(): Slice {
    const { out } = this;
    out.byte(END);
    out.bytes.writeUInt16LE(Math.min(this.count, UNCOUNTED), out.bytes.writeUInt32LE(out.length, 0));
    return out.since(0);
  }

  private endElement(end: number): void {
    const { out } = this;
    const size = end - out.length;
    const count = this.isTight ? Math.ceil((32 - Math.clz32(size)) / 7) : groupCount(size);
    for (let index = 0; index < count; index++) out.bytes[end + index] = groupOf(size, index, count);
    out.length = end + count;
    this.count++;
  }
}
