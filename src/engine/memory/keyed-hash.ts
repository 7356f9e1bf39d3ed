import type { Slice } from '../../bytes/slice.ts';

/**
 * HalfSipHash-1-3 (Aumasson and Bernstein). Without the key nobody can choose names that collide, which is
 * not true of faster hashes such as Murmur, whatever their seed. It needs only 32-bit arithmetic.
 */
export function keyedHash({ bytes, start, end }: Slice, key0: number, key1: number): number {
  // A variable that starts as an argument is otherwise tagged and untagged in each round, which takes half as long again.
  let v0 = key0 | 0;
  let v1 = key1 | 0;
  let v2 = key0 ^ 0x6c796765;
  let v3 = key1 ^ 0x74656462;
  const wholeWordsEnd = end - ((end - start) & 3);
  // One round for each whole word, one for the tail and the length, and three with no input to finish.
  for (let at = start; at <= wholeWordsEnd + 12; at += 4) {
    let word = 0;
    if (at < wholeWordsEnd) {
      word = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
    } else if (at === wholeWordsEnd) {
      for (let tail = end - 1; tail >= at; tail--) word = (word << 8) | bytes[tail];
      word |= (end - start) << 24;
    } else if (at === wholeWordsEnd + 4) v2 ^= 0xff;
    v3 ^= word;
    v0 = (v0 + v1) | 0;
    v1 = ((v1 << 5) | (v1 >>> 27)) ^ v0;
    v0 = (v0 << 16) | (v0 >>> 16);
    v2 = (v2 + v3) | 0;
    v3 = ((v3 << 8) | (v3 >>> 24)) ^ v2;
    v0 = (v0 + v3) | 0;
    v3 = ((v3 << 7) | (v3 >>> 25)) ^ v0;
    v2 = (v2 + v1) | 0;
    v1 = ((v1 << 13) | (v1 >>> 19)) ^ v2;
    v2 = (v2 << 16) | (v2 >>> 16);
    v0 ^= word;
  }
  return v1 ^ v3;
}
