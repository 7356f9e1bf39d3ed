/** The packed encodings of Redis before version 7, which are only ever read. */
import type { Slice } from '../../../bytes/slice.ts';
import { digitsOf, readSigned } from './digits.ts';
import { damaged } from './errors.ts';
import type { Pack } from './listpack.ts';

const END = 0xff;
/** In place of a length of one byte, it says that one of four follows. */
const LONG = 0xfe;

/** Reads the bytes that come before a pack's end mark. */
class Cursor {
  at = 0;
  private readonly source: Slice;
  private readonly kind: string;

  constructor(source: Slice, kind: string) {
    this.source = source;
    this.kind = kind;
    this.check(source.length > 0 && source.at(source.length - 1) === END);
  }

  get isAtEnd(): boolean {
    return this.at === this.source.length - 1;
  }

  check(isSound: boolean): void {
    if (!isSound) throw damaged(`a ${this.kind} is malformed`);
  }

  take(length: number): Slice {
    this.check(this.at + length < this.source.length);
    return this.source.sub(this.at, (this.at += length));
  }

  unsigned(size: number): number {
    const { bytes, start } = this.take(size);
    return bytes.readUIntLE(start, size);
  }

  length(): number {
    const first = this.unsigned(1);
    this.check(first !== END);
    return first === LONG ? this.unsigned(4) : first;
  }
}

const ZIPLIST_INTEGER_SIZES: Partial<Record<number, number>> = {
  0xfe: 1,
  0xc0: 2,
  0xf0: 3,
  0xd0: 4,
  0xe0: 8,
};
const ZIPLIST_ZERO = 0xf1;
const ZIPLIST_UNCOUNTED = 0xffff;

/**
 *   | total bytes: 4 | offset of the last entry: 4 | count: 2 | entry | … | 0xff |
 *   entry:  | size of the entry before it | encoding | data |
 */
export class ZiplistReader implements Pack {
  private readonly cursor: Cursor;
  private readonly statedLast: number;
  private readonly statedCount: number;
  private last: number;
  private count = 0;

  constructor(source: Slice) {
    const cursor = (this.cursor = new Cursor(source, 'ziplist'));
    cursor.check(cursor.unsigned(4) === source.length);
    this.statedLast = cursor.unsigned(4);
    this.statedCount = cursor.unsigned(2);
    this.last = cursor.at;
  }

  next(): Slice | undefined {
    const { cursor } = this;
    if (cursor.isAtEnd) {
      cursor.check(this.last === this.statedLast);
      cursor.check(this.statedCount === this.count || this.statedCount === ZIPLIST_UNCOUNTED);
      return undefined;
    }
    const start = cursor.at;
    cursor.check(cursor.length() === start - this.last);
    this.last = start;
    this.count++;
    const encoding = cursor.unsigned(1);
    if (encoding < 0x40) return cursor.take(encoding);
    if (encoding < 0x80) return cursor.take(((encoding & 0x3f) << 8) | cursor.unsigned(1));
    if (encoding < 0xc0) return cursor.take(cursor.take(4).view().readUInt32BE());
    if (encoding >= ZIPLIST_ZERO && encoding < LONG) return digitsOf(encoding - ZIPLIST_ZERO);
    const size = ZIPLIST_INTEGER_SIZES[encoding];
    cursor.check(size !== undefined);
    const { bytes, start: at, length } = cursor.take(size!);
    return digitsOf(readSigned(bytes, at, length));
  }
}

/**
 *   | count: 1 | length | field | length | spare bytes: 1 | value | spare | … | 0xff |
 */
export class ZipmapReader implements Pack {
  private readonly cursor: Cursor;
  private readonly statedCount: number;
  private strings = 0;

  constructor(source: Slice) {
    this.cursor = new Cursor(source, 'zipmap');
    this.statedCount = this.cursor.unsigned(1);
  }

  next(): Slice | undefined {
    const { cursor } = this;
    if (cursor.isAtEnd) {
      cursor.check(this.statedCount >= LONG || this.statedCount * 2 === this.strings);
      return undefined;
    }
    const length = cursor.length();
    const spare = this.strings++ % 2 === 0 ? 0 : cursor.unsigned(1);
    return cursor.take(length + spare).sub(0, length);
  }
}
