/**
 * How large a node would be as a listpack, the form that it has in an RDB file. `stream-node-max-bytes` counts
 * those bytes, so they decide where nodes end, and with that what an approximate trim removes.
 */
import { parseInt64, type Int64 } from '../../bytes/integer.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { StreamId, Uint64 } from './stream-id.ts';

const FRAME_BYTES = 7;
const SMALL_INTEGER_BYTES = 2;

function integerBytes(value: Int64): number {
  if (value >= 0 && value < 128) return SMALL_INTEGER_BYTES;
  if (value >= -(2 ** 12) && value < 2 ** 12) return 3;
  if (value >= -(2 ** 15) && value < 2 ** 15) return 4;
  if (value >= -(2 ** 23) && value < 2 ** 23) return 5;
  return value >= -(2 ** 31) && value < 2 ** 31 ? 6 : 10;
}

function wordBytes(word: Slice): number {
  const value = parseInt64(word);
  if (value !== undefined) return integerBytes(value);
  const { length } = word;
  if (length < 64) return length + 2;
  const size = length + (length < 4096 ? 2 : 5);
  if (size < 2 ** 14 - 1) return size + (size < 128 ? 1 : 2);
  if (size < 2 ** 21 - 1) return size + 3;
  return size + (size < 2 ** 28 - 1 ? 4 : 5);
}

function differenceBytes(value: Uint64, base: Uint64): number {
  if (typeof value === 'number' && typeof base === 'number') return integerBytes(value - base);
  return integerBytes(BigInt.asIntN(64, BigInt(value) - BigInt(base)));
}

/** A node with the field names of its first entry, less its two counts. */
export function headerBytes(words: readonly Slice[], from: number): number {
  let bytes = FRAME_BYTES + integerBytes((words.length - from) / 2) + SMALL_INTEGER_BYTES;
  for (let index = from; index < words.length; index += 2) bytes += wordBytes(words[index]);
  return bytes;
}

export function countsBytes(liveCount: number, deletedCount: number): number {
  return integerBytes(liveCount) + integerBytes(deletedCount);
}

export function entryBytes(
  id: StreamId,
  base: StreamId,
  words: readonly Slice[],
  from: number,
  sharesNames: boolean,
): number {
  const fieldCount = (words.length - from) >> 1;
  let bytes =
    SMALL_INTEGER_BYTES + differenceBytes(id.ms, base.ms) + differenceBytes(id.sequence, base.sequence);
  for (let index = from; index < words.length; index += 2) {
    bytes += wordBytes(words[index + 1]) + (sharesNames ? 0 : wordBytes(words[index]));
  }
  if (sharesNames) return bytes + integerBytes(fieldCount + 3);
  return bytes + integerBytes(fieldCount) + integerBytes(fieldCount * 2 + 4);
}
