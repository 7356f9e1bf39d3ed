/**
 * LZF, the compression of RDB strings: a row of literal runs and of copies from earlier output.
 *
 *   literals:    | 000, count - 1: 5 | bytes |
 *   short copy:  | length - 2: 3, high bits of distance - 1: 5 | low bits: 8 |
 *   long copy:   | 111, high bits of distance - 1: 5 | length - 9: 8 | low bits: 8 |
 */
import { Slice } from '../../../bytes/slice.ts';
import { damaged } from './errors.ts';
import { copyWords, OVERRUN_BYTES, staging, stagingView, viewOf } from './staging.ts';

const LONGEST_RUN = 32;
const SHORTEST_COPY = 3;
const SHORTEST_LONG_COPY = 9;
const LONGEST_COPY = 264;
const FARTHEST = 8192;
const GREATEST_EXPANSION = LONGEST_COPY / 3;
const WORD_SIZE = 4;
const HASH_BITS = 14;

/** Compressing a longer string would hold up the event loop. */
export const LONGEST_COMPRESSED = 512 * 1024;

/** Like `staging`, these are for copying by words. The system gives them memory only as far as they are used. */
const plain = Buffer.allocUnsafeSlow(LONGEST_COMPRESSED + OVERRUN_BYTES);
const plainView = viewOf(plain);
const packed = Buffer.allocUnsafeSlow(plain.length + LONGEST_COMPRESSED / LONGEST_RUN + 1);
const packedView = viewOf(packed);

/** Where each triple was last seen, counted on from one input to the next so that it needs no clearing. */
const lastSeen = new Int32Array(1 << HASH_BITS);
let bytesSeen = 1;

/** Undefined if nothing in it repeats. The result, which may be the longer, is good until the next call. */
export function compress(value: Slice): Slice | undefined {
  const end = value.copyTo(plain, 0) | 0;
  if (bytesSeen + end >= 2 ** 30) {
    lastSeen.fill(0);
    bytesSeen = 1;
  }
  const base = bytesSeen | 0;
  bytesSeen += end;
  let out = 0;
  let runStart = 0;
  for (let at = 0; at + SHORTEST_COPY <= end;) {
    const triple = plainView.getInt32(at, true) & 0xffffff;
    const slot = Math.imul(triple, 0x9e3779b1) >>> (32 - HASH_BITS);
    const earlier = lastSeen[slot] - base;
    lastSeen[slot] = base + at;
    if (earlier < 0 || at - earlier > FARTHEST || (plainView.getInt32(earlier, true) & 0xffffff) !== triple) {
      // The longer nothing has matched, the less likely it is to, so random bytes are passed over quickly.
      at += 1 + ((at - runStart) >> 6);
      continue;
    }
    const length = matchLength(earlier, at, Math.min(LONGEST_COPY, end - at));
    out = writeLiterals(runStart, at, out);
    const distance = at - earlier - 1;
    packed[out++] = (Math.min(length - 2, 7) << 5) | (distance >> 8);
    if (length >= SHORTEST_LONG_COPY) packed[out++] = length - SHORTEST_LONG_COPY;
    packed[out++] = distance;
    runStart = at += length;
  }
  return runStart === 0 ? undefined : new Slice(packed, 0, writeLiterals(runStart, end, out));
}

function matchLength(earlier: number, at: number, longest: number): number {
  for (let length = SHORTEST_COPY; length < longest; length += WORD_SIZE) {
    const unlike = plainView.getInt32(earlier + length, true) ^ plainView.getInt32(at + length, true);
    if (unlike !== 0)
      return Math.min(longest, length + ((31 - Math.clz32(unlike & ((0 - unlike) | 0))) >> 3));
  }
  return longest;
}

function writeLiterals(start: number, end: number, at: number): number {
  for (let from = start; from < end; from += LONGEST_RUN) {
    const count = Math.min(LONGEST_RUN, end - from);
    packed[at] = count - 1;
    copyWords(plainView, from, packedView, at + 1, count);
    at += 1 + count;
  }
  return at;
}

/** Given a view of the stored bytes' buffer, it puts the result at the start of `staging`, which must have room for it. */
export function decompress({ bytes, start, end }: Slice, length: number, source?: DataView): Slice {
  const isStaged = source !== undefined;
  if (length > (end - start) * GREATEST_EXPANSION) throw wrongLength();
  const target = isStaged ? staging : Buffer.allocUnsafe(length);
  const readsWords = isStaged && end + OVERRUN_BYTES <= bytes.length;
  let out = 0;
  for (let at = start; at < end;) {
    const control = bytes[at++];
    if (control < LONGEST_RUN) {
      if (at + control >= end || out + control >= length) throw wrongLength();
      if (readsWords) copyWords(source, at, stagingView, out, control + 1);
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
    if (isStaged && out - from >= WORD_SIZE) copyWords(stagingView, from, stagingView, out, count);
    else for (let index = 0; index < count; index++) target[out + index] = target[from + index];
    out += count;
  }
  if (out !== length) throw wrongLength();
  return new Slice(target, 0, length);
}

function wrongLength(): Error {
  return damaged('a compressed string does not have the length that it states');
}
