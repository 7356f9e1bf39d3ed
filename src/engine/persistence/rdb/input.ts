import type { Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';
import { digitsOf, readSigned } from './digits.ts';
import { damaged, RdbError, unsupported } from './errors.ts';
import { Prefix } from './format.ts';
import { decompress } from './lzf.ts';
import { area } from './packing-area.ts';
import { STAGED_BYTES, staging, viewOf } from './staging.ts';

const LONGEST_STRING = 2 ** 30 + 2 ** 29;
/** What an item costs to load besides its bytes, as a number of bytes. */
const ITEM_EFFORT = 64;

/** Thrown by every read that runs out of bytes. There is only one, since it is no fault in a file that is still arriving. */
export const OUT_OF_BYTES = new RdbError('truncated', 'the data ends too soon');

/** Work that pauses when it is out of bytes, or has done enough for one step. */
export type Reading<Result = void> = Generator<void, Result, void>;

/**
 * Reads RDB's lengths, strings and numbers. Bytes may arrive in pieces, so they are read in items: an item
 * reads all that it needs before it changes anything, and is tried again from its start if bytes run out.
 * A slice that a read gives lasts as long as the bytes, unless it is `packed` or made by `digitsOf`.
 */
export class RdbInput {
  bytes: Buffer;
  at: number;
  end: number;
  /** Where the current item began. */
  itemStart: number;
  /** After bytes ran out: how many the item needs at least, from its start. Otherwise 0. */
  wantedBytes = 0;
  /** How much more this step may load, in bytes. */
  effortLeft = Infinity;
  /** By how many bytes the data may outgrow its stored form. */
  private expansionLeft: number;
  private viewed: { bytes: Buffer; view: DataView } | undefined = undefined;

  constructor({ bytes, start, end }: Slice, mostExpansion = Infinity) {
    this.bytes = bytes;
    this.at = this.itemStart = start;
    this.end = end;
    this.expansionLeft = mostExpansion;
  }

  get isAtEnd(): boolean {
    return this.at === this.end;
  }

  /** Reads one item. */
  *item<Result>(read: () => Result): Reading<Result> {
    let result: Result | undefined;
    yield* this.items(1, () => void (result = read()));
    return result as Result;
  }

  /** Reads a count that is an item by itself. */
  countItem(): Reading<number> {
    return this.item(() => this.count());
  }

  /** Reads a row of items, or stops early once `read` returns true. */
  *items(count: number, read: () => boolean | void): Reading {
    for (let left = this.someItems(count, read); left > 0; left = this.someItems(left, read)) {
      const putBack = area.setAside();
      yield;
      putBack();
    }
  }

  /** Accounts for bytes that the data holds only in short. */
  expand(byteCount: number): void {
    this.effortLeft -= byteCount;
    this.expansionLeft -= byteCount;
    if (this.expansionLeft < 0) throw unsupported('a value that expands by more than proto-max-bulk-len');
  }

  byte(): number {
    return this.bytes[this.advance(1)];
  }

  raw(length: number): Slice {
    return new Slice(this.bytes, this.advance(length), this.at);
  }

  /** What RDB calls a length: any unsigned integer of up to 64 bits. It is rounded past 2^53. */
  count(): number {
    const first = this.byte();
    return first < Prefix.length14 ? first : Number(this.countAfter(first));
  }

  exactCount(): Int64 {
    return this.countAfter(this.byte());
  }

  /** With `mayStage`, one that is compressed is expanded into `staging` if it fits. */
  string(mayStage = false): Slice {
    const first = this.byte();
    if (first < Prefix.length14) return this.raw(first);
    if (first < Prefix.int8) return this.raw(checkedLength(this.countAfter(first)));
    if (first < Prefix.compressed) return digitsOf(this.signed(1 << (first - Prefix.int8)));
    if (first > Prefix.compressed) throw damaged('a string has an unknown encoding');
    const storedLength = checkedLength(this.count());
    const length = checkedLength(this.count());
    const stored = this.raw(storedLength);
    this.expand(Math.max(0, length - storedLength));
    return decompress(stored, length, mayStage && length <= STAGED_BYTES ? this.view() : undefined);
  }

  /** A string that holds many. It is good until the next such string is read, from any input. */
  packed(): Slice {
    const string = this.string(true);
    const staysPut = string.bytes === staging || string.length > STAGED_BYTES;
    return staysPut ? string : new Slice(staging, 0, string.copyTo(staging, 0));
  }

  /** Goes back within the current item, which is to end there. */
  backTo(at: number): void {
    this.at = at;
    this.wantedBytes = 0;
  }

  double(): number {
    return this.view().getFloat64(this.advance(8), true);
  }

  signed(size: number): Int64 {
    return readSigned(this.bytes, this.advance(size), size);
  }

  private view(): DataView {
    const { bytes } = this;
    if (this.viewed?.bytes !== bytes) this.viewed = { bytes, view: viewOf(bytes) };
    return this.viewed.view;
  }

  /** Returns how many are left. */
  private someItems(count: number, read: () => boolean | void): number {
    let left = count;
    try {
      while (left > 0 && this.effortLeft > 0) {
        left = read() === true ? 0 : left - 1;
        this.effortLeft -= this.at - this.itemStart + ITEM_EFFORT;
        this.itemStart = this.at;
      }
    } catch (error) {
      if (error !== OUT_OF_BYTES) throw error;
      this.at = this.itemStart;
    }
    return left;
  }

  private countAfter(first: number): Int64 {
    if (first < Prefix.length14) return first;
    if (first < Prefix.length32) return ((first - Prefix.length14) << 8) | this.byte();
    if (first === Prefix.length32) return this.bytes.readUInt32BE(this.advance(4));
    if (first !== Prefix.length64) throw damaged('a length has an unknown encoding');
    const value = this.bytes.readBigUInt64BE(this.advance(8));
    return value > Number.MAX_SAFE_INTEGER ? value : Number(value);
  }

  /** Returns the offset of the bytes that it passed. */
  private advance(length: number): number {
    const { at } = this;
    if (at + length > this.end) {
      this.wantedBytes = at + length - this.itemStart;
      throw OUT_OF_BYTES;
    }
    this.at = at + length;
    return at;
  }
}

function checkedLength(length: Int64): number {
  if (length > LONGEST_STRING) throw damaged(`a string states a length of ${length} bytes`);
  return Number(length) | 0;
}
