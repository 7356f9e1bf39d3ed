import { LONGEST_INTEGER, writeInteger, type Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';

const SLOTS = 4;
const ring = Buffer.allocUnsafeSlow(SLOTS * LONGEST_INTEGER);
let slot = 0;

/** The string that a stored integer stands for. It outlasts three more calls, so a pair can be held. */
export function digitsOf(value: Int64): Slice {
  slot = (slot + 1) & (SLOTS - 1);
  const start = slot * LONGEST_INTEGER;
  return new Slice(ring, start, writeInteger(value, ring, start));
}

/** A copy, if these are digits that later calls would overwrite. */
export function lasting(string: Slice): Slice {
  return string.bytes === ring ? string.clone() : string;
}

/** A signed little-endian integer of up to four bytes, or of eight. */
export function readSigned(bytes: Buffer, at: number, size: number): Int64 {
  if (size < 8) {
    let value = (bytes[at + size - 1] << 24) >> 24;
    for (let index = at + size - 2; index >= at; index--) value = (value << 8) | bytes[index];
    return value;
  }
  const rounded = bytes.readInt32LE(at + 4) * 2 ** 32 + bytes.readUInt32LE(at);
  return Number.isSafeInteger(rounded) ? rounded : bytes.readBigInt64LE(at);
}
