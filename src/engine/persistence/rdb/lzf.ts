/**
 * LZF, the compression of RDB strings: a row of literal runs and of copies from earlier output.
 *
 *   literals:    | 000, count - 1: 5 | bytes |
 *   short copy:  | length - 2: 3, high bits of distance - 1: 5 | low bits: 8 |
 *   long copy:   | 111, high bits of distance - 1: 5 | length - 9: 8 | low bits: 8 |
 */
import { copyBytes, Slice } from '../../../bytes/slice.ts';
import { damaged } from './errors.ts';
import { staging, stagingView } from './staging.ts';

const LONGEST_RUN = 32;
const SHORTEST_COPY = 3;
const SHORTEST_LONG_COPY = 9;
const LONGEST_COPY = 264;
const FARTHEST = 8192;
const GREATEST_EXPANSION = LONGEST_COPY / 3;
const WORD_SIZE = 4;
const HASH_BITS = 14;

/** Where each triple was last seen, counted on from one input to the next so that it needs no clearing. */
const lastSeen = new Int32Array(1 << HASH_BITS);
let bytesSeen = 1;

/** The room that `compress` needs. */
export function compressionBound(length: number): number {
  return length + Math.ceil(length / LONGEST_RUN) + 1;
}

/** Writes to the start of `target`, and returns the length, which is of use only if it is below the input's. */
export function compress({ bytes, start, end }: Slice, target: Buffer): number {
  if (bytesSeen + end - start > 2 ** 30) {
    lastSeen.fill(0);
    bytesSeen = 1;
  }
  const shift = bytesSeen - start;
  bytesSeen += end - start;
  let out = 0;
  let runStart = start;
  for (let at = start; at + SHORTEST_COPY <= end;) {
    const triple = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16);
    const slot = Math.imul(triple, 0x9e3779b1) >>> (32 - HASH_BITS);
    const earlier = lastSeen[slot] - shift;
    lastSeen[slot] = at + shift;
    let length = 0;
    if (earlier >= start && at - earlier <= FARTHEST) {
      const longest = Math.min(LONGEST_COPY, end - at);
      while (length < longest && bytes[earlier + length] === bytes[at + length]) length++;
    }
    if (length < SHORTEST_COPY) {
      // The longer nothing has matched, the less likely it is to, so random bytes are passed over quickly.
      at += 1 + ((at - runStart) >> 6);
      continue;
    }
    out = writeLiterals(bytes, runStart, at, target, out);
    const distance = at - earlier - 1;
    target[out++] = (Math.min(length - 2, 7) << 5) | (distance >> 8);
    if (length >= SHORTEST_LONG_COPY) target[out++] = length - SHORTEST_LONG_COPY;
    target[out++] = distance;
    runStart = at += length;
  }
  return runStart === start ? end - start : writeLiterals(bytes, runStart, end, target, out);
}

function writeLiterals(bytes: Buffer, start: number, end: number, target: Buffer, at: number): number {
  for (let from = start; from < end; from += LONGEST_RUN) {
    const count = Math.min(LONGEST_RUN, end - from);
    target[at] = count - 1;
    at = copyBytes(bytes, from, from + count, target, at + 1);
  }
  return at;
}

/** Given a view of the stored bytes' buffer, it puts the result at the start of `staging`, which must have room for it. */
export function decompress({ bytes, start, end }: Slice, length: number, source?: DataView): Slice {
  const isStaged = source !== undefined;
  if (length > (end - start) * GREATEST_EXPANSION) throw wrongLength();
  const target = isStaged ? staging : Buffer.allocUnsafe(length);
  const readsWords = isStaged && end + WORD_SIZE <= bytes.length;
  let out = 0;
  for (let at = start; at < end;) {
    const control = bytes[at++];
    if (control < LONGEST_RUN) {
      if (at + control >= end || out + control >= length) throw wrongLength();
      if (readsWords) copyToStaging(source, at, out, control + 1);
      else for (let index = 0; index <= control; index++) target[out + index] = bytes[at + index];
      at += control + 1;
      out += control + 1;
      continue;
    }
    let count = (control >> 5) + 2;
    if (at + (count === SHORTEST_LONG_COPY ? 2 : 1) > end) throw wrongLength();
    if (count === SHORTEST_LONG_COPY) count += bytes[at++];
    const from = out - (((control & 0x1f) << 8) | bytes[at++]) - 1;
    if (from < 0) throw damaged('a compressed string refers to bytes before its start');
    if (out + count > length) throw wrongLength();
    if (isStaged && out - from >= WORD_SIZE) copyToStaging(stagingView, from, out, count);
    else for (let index = 0; index < count; index++) target[out + index] = target[from + index];
    out += count;
  }
  if (out !== length) throw wrongLength();
  return new Slice(target, 0, length);
}

function copyToStaging(source: DataView, from: number, to: number, count: number): void {
  for (let done = 0; done < count; done += WORD_SIZE)
    stagingView.setInt32(to + done, source.getInt32(from + done, true), true);
}

function wrongLength(): Error {
  return damaged('a compressed string does not have the length that it states');
}
