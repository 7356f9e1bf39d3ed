/**
 * How a string is laid out wherever one is stored:
 *
 *   | length: 1 | bytes |                    up to 254 bytes
 *   | 0xff | length: 4 | bytes |             longer
 */
import { EMPTY_SLICE, Slice } from '../../bytes/slice.ts';

export const LONG = 0xff;

export function prefixSize(length: number): number {
  return length < LONG ? 1 : 5;
}

export function elementSize(length: number): number {
  return prefixSize(length) + length;
}

/** Returns the offset at which the element's bytes go. */
export function writePrefix(length: number, bytes: Buffer, at: number, isLong = length >= LONG): number {
  if (!isLong) {
    bytes[at] = length;
    return at + 1;
  }
  bytes[at] = LONG;
  return bytes.writeInt32LE(length, at + 1);
}

/** Returns the offset after the element. */
export function writeElement(value: Slice, bytes: Buffer, at: number): number {
  return value.copyTo(bytes, writePrefix(value.length, bytes, at));
}

export function elementStart(bytes: Buffer, at: number): number {
  return bytes[at] === LONG ? at + 5 : at + 1;
}

export function elementEnd(bytes: Buffer, at: number): number {
  const length = bytes[at];
  return length === LONG ? at + 5 + bytes.readInt32LE(at + 1) : at + 1 + length;
}

export function readElement(bytes: Buffer, at: number): Slice {
  return new Slice(bytes, elementStart(bytes, at), elementEnd(bytes, at));
}

/** For an element whose place is of no interest. A set's values are all empty, and so cost nothing. */
export function readValue(bytes: Buffer, at: number): Slice {
  return bytes[at] === 0 ? EMPTY_SLICE : readElement(bytes, at);
}

export function elementEquals(bytes: Buffer, at: number, value: Slice): boolean {
  const length = value.length;
  if (length < LONG) return bytes[at] === length && value.matchesAt(bytes, at + 1);
  return bytes[at] === LONG && bytes.readInt32LE(at + 1) === length && value.matchesAt(bytes, at + 5);
}
