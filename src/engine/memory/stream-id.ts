import { writeInteger } from '../../bytes/integer.ts';
import { Slice } from '../../bytes/slice.ts';

/** An exact unsigned 64-bit integer: a number while that is safe, and a bigint only beyond. */
export type Uint64 = number | bigint;

export const UINT64_MAX = 2n ** 64n - 1n;
export const ID_SEPARATOR = 0x2d;

const LONGEST_ID = 41;
const scratch = Buffer.allocUnsafeSlow(LONGEST_ID);
/** The milliseconds whose digits the scratch buffer holds, since a busy stream's ids mostly share them. */
let writtenMs: Uint64 = -1;
let separatorAt = 0;

/** For a value that is known to fit. */
export function toUint64(value: bigint): Uint64 {
  return value <= Number.MAX_SAFE_INTEGER ? Number(value) : value;
}

export function plus(left: Uint64, right: Uint64): Uint64 {
  if (typeof left === 'number' && typeof right === 'number' && left + right <= Number.MAX_SAFE_INTEGER) {
    return left + right;
  }
  return toUint64(BigInt(left) + BigInt(right));
}

export function minus(left: Uint64, right: Uint64): Uint64 {
  if (typeof left === 'number' && typeof right === 'number') return left - right;
  return toUint64(BigInt(left) - BigInt(right));
}

/** Reads `width` bytes, lowest first. */
export function readUnsigned(bytes: Buffer, at: number, width: number): Uint64 {
  let value = 0;
  for (let index = at + width - 1; index >= at; index--) value = value * 256 + bytes[index];
  return value <= Number.MAX_SAFE_INTEGER ? value : bytes.readBigUInt64LE(at);
}

/** Returns the offset after the value. A bigint needs all eight bytes. */
export function writeUnsigned(value: Uint64, bytes: Buffer, at: number, width: number): number {
  if (typeof value === 'bigint') return bytes.writeBigUInt64LE(value, at);
  const low = value >>> 0;
  const high = ((value - low) / 2 ** 32) | 0;
  for (let index = 0; index < width; index++) bytes[at + index] = (index < 4 ? low : high) >> (index * 8);
  return at + width;
}

function isLargest(value: Uint64): boolean {
  return typeof value === 'bigint' && value === UINT64_MAX;
}

/** What an entry is called and ordered by. It never changes. */
export class StreamId {
  static readonly MIN = new StreamId(0, 0);
  static readonly MAX = new StreamId(UINT64_MAX, UINT64_MAX);
  readonly ms: Uint64;
  readonly sequence: Uint64;

  constructor(ms: Uint64, sequence: Uint64) {
    this.ms = ms;
    this.sequence = sequence;
  }

  get isMin(): boolean {
    return this.ms === 0 && this.sequence === 0;
  }

  get isMax(): boolean {
    return isLargest(this.ms) && isLargest(this.sequence);
  }

  /** Negative when this comes first. */
  compare(other: StreamId): number {
    if (this.ms !== other.ms) return this.ms < other.ms ? -1 : 1;
    if (this.sequence === other.sequence) return 0;
    return this.sequence < other.sequence ? -1 : 1;
  }

  isBefore(other: StreamId): boolean {
    return this.compare(other) < 0;
  }

  /** Undefined after the last id there is. */
  next(): StreamId | undefined {
    if (!isLargest(this.sequence)) return new StreamId(this.ms, plus(this.sequence, 1));
    return isLargest(this.ms) ? undefined : new StreamId(plus(this.ms, 1), 0);
  }

  previous(): StreamId | undefined {
    if (this.sequence !== 0) return new StreamId(this.ms, minus(this.sequence, 1));
    return this.ms === 0 ? undefined : new StreamId(minus(this.ms, 1), UINT64_MAX);
  }

  /** Its text, valid until the next call on any id. */
  slice(): Slice {
    if (this.ms !== writtenMs) {
      separatorAt = writeInteger(this.ms, scratch, 0);
      scratch[separatorAt] = ID_SEPARATOR;
      writtenMs = this.ms;
    }
    return new Slice(scratch, 0, writeInteger(this.sequence, scratch, separatorAt + 1));
  }

  toString(): string {
    return this.slice().text();
  }
}
