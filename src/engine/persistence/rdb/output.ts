import { parseInt64, type Int64 } from '../../../bytes/integer.ts';
import type { Slice } from '../../../bytes/slice.ts';
import { ByteWriter } from '../../../bytes/writer.ts';
import { Prefix } from './format.ts';
import { compress, LONGEST_COMPRESSED } from './lzf.ts';

const LONGEST_INT32 = 11;
/** Shorter strings seldom shrink. */
const SHORTEST_COMPRESSED = 32;
/** Compression has to pay for its second length. */
const LEAST_SAVING = 5;

/** Writes RDB's lengths, strings and numbers. */
export class RdbOutput extends ByteWriter {
  compresses: boolean;
  /** Whether streams are framed for Redis 8.8 and Valkey 9. See `SHORTEST_DISPUTED_STRING`. */
  framesTightly = false;

  constructor(compresses: boolean, restingSize?: number) {
    super(restingSize);
    this.compresses = compresses;
  }

  /** What RDB calls a length: any unsigned integer of up to 64 bits. */
  count(value: Int64): void {
    const bytes = this.reserve(9);
    if (typeof value === 'bigint' || value > 0xffffffff) {
      bytes[this.length] = Prefix.length64;
      this.length = bytes.writeBigUInt64BE(BigInt(value), this.length + 1);
    } else if (value < 1 << 6) bytes[this.length++] = value;
    else if (value < 1 << 14) {
      bytes[this.length++] = Prefix.length14 | (value >> 8);
      bytes[this.length++] = value;
    } else {
      bytes[this.length] = Prefix.length32;
      this.length = bytes.writeUInt32BE(value, this.length + 1);
    }
  }

  string(value: Slice): void {
    const { length } = value;
    if (length <= LONGEST_INT32) {
      if (this.wroteAsInteger(value)) return;
    } else if (this.compresses && length >= SHORTEST_COMPRESSED && length <= LONGEST_COMPRESSED) {
      if (this.wroteCompressed(value)) return;
    }
    this.count(length);
    this.slice(value);
  }

  double(value: number): void {
    this.length = this.reserve(8).writeDoubleLE(value, this.length);
  }

  timeMs(value: Int64): void {
    const bytes = this.reserve(8);
    if (typeof value === 'bigint') bytes.writeBigInt64LE(value, this.length);
    else bytes.writeInt32LE(Math.floor(value / 2 ** 32), bytes.writeInt32LE(value | 0, this.length));
    this.length += 8;
  }

  private wroteAsInteger(digits: Slice): boolean {
    const value = parseInt64(digits);
    if (typeof value !== 'number' || value !== (value | 0)) return false;
    const bytes = this.reserve(5);
    const isInt8 = value === (value << 24) >> 24;
    const isInt16 = value === (value << 16) >> 16;
    bytes[this.length] = isInt8 ? Prefix.int8 : isInt16 ? Prefix.int16 : Prefix.int32;
    bytes.writeInt32LE(value, this.length + 1);
    this.length += isInt8 ? 2 : isInt16 ? 3 : 5;
    return true;
  }

  private wroteCompressed(value: Slice): boolean {
    const compressed = compress(value);
    if (!compressed || compressed.length > value.length - LEAST_SAVING) return false;
    this.byte(Prefix.compressed);
    this.count(compressed.length);
    this.count(value.length);
    this.slice(compressed);
    return true;
  }
}
