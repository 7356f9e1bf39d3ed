import { parseInt64, type Int64 } from '../../../bytes/integer.ts';
import { copyBytes, Slice } from '../../../bytes/slice.ts';
import { ByteWriter } from '../../../bytes/writer.ts';
import { END, FIRST_INTEGER, groupCount, groupOf, HEADER_SIZE, LONG_STRING, UNCOUNTED } from './listpack.ts';
import { copyWords, OVERRUN_BYTES, staging, stagingView, viewOf } from './staging.ts';

/** The most that an element takes besides the bytes of a string. */
const LONGEST_FRAME = 10;
const NINE = 0x39;

/** Builds one listpack after another. */
export class ListpackWriter {
  count = 0;
  private isTight = false;
  private readonly out = new ByteWriter(16 * 1024);
  private viewed = this.out.bytes;
  private view = viewOf(this.viewed);

  get byteSize(): number {
    return this.out.length;
  }

  /** A tight one leaves out the group of zero that Redis 7 writes. */
  begin(isTight = false): this {
    this.isTight = isTight;
    this.out.clear();
    if (this.viewed !== this.out.bytes) this.view = viewOf((this.viewed = this.out.bytes));
    this.out.length = HEADER_SIZE;
    this.count = 0;
    return this;
  }

  string({ bytes, start, end }: Slice): void {
    this.range(bytes, start, end);
  }

  /** A string, for whoever has no slice of it. */
  range(source: Buffer, start: number, end: number): void {
    if (source[start] <= NINE && this.wroteAsInteger(new Slice(source, start, end))) return;
    const { out } = this;
    const length = end - start;
    const bytes = out.reserve(length + LONGEST_FRAME + OVERRUN_BYTES);
    let at = out.length;
    if (length < 1 << 6) bytes[at++] = 0x80 | length;
    else if (length < 1 << 12) at = bytes.writeUInt16BE(0xe000 | length, at);
    else at = bytes.writeUInt32LE(length, bytes.writeUInt8(LONG_STRING, at));
    if (source === staging && bytes === this.viewed) copyWords(stagingView, start, this.view, at, length);
    else copyBytes(source, start, end, bytes, at);
    this.endElement(at + length);
  }

  integer(value: Int64): void {
    const bytes = this.out.reserve(LONGEST_FRAME);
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

  /** Redis looks for digits only among the integers, so they must be stored as one. */
  private wroteAsInteger(string: Slice): boolean {
    const integer = parseInt64(string);
    if (integer !== undefined) this.integer(integer);
    return integer !== undefined;
  }

  private endElement(end: number): void {
    const { out } = this;
    const size = end - out.length;
    out.bytes[end] = size;
    out.length = size < 0x80 ? end + 1 : this.writeGroups(size, end);
    this.count++;
  }

  private writeGroups(size: number, at: number): number {
    const count = this.isTight ? Math.ceil((32 - Math.clz32(size)) / 7) : groupCount(size);
    for (let index = 0; index < count; index++) this.out.bytes[at + index] = groupOf(size, index, count);
    return at + count;
  }
}
