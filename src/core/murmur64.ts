/** A 64-bit hash as two signed 32-bit halves, since a bigint would cost more than the hashing. */
export interface Hash64 {
  readonly high: number;
  readonly low: number;
}

const FACTOR_HIGH = 0xc6a4a793 | 0;
const FACTOR_LOW = 0x5bd1e995;

/** The high half of a 64-bit value times the factor. The low half is `Math.imul(low, FACTOR_LOW)`. */
function productHigh(high: number, low: number): number {
  const bottom = low & 0xffff;
  const top = low >>> 16;
  const cross = (Math.imul(top, FACTOR_LOW & 0xffff) + (Math.imul(bottom, FACTOR_LOW & 0xffff) >>> 16)) | 0;
  const otherCross = (Math.imul(bottom, FACTOR_LOW >>> 16) + (cross & 0xffff)) | 0;
  const carry = Math.imul(top, FACTOR_LOW >>> 16) + (cross >>> 16) + (otherCross >>> 16);
  return (carry + Math.imul(high, FACTOR_LOW) + Math.imul(low, FACTOR_HIGH)) | 0;
}

/** The little-endian word at `at`, with zeros for the bytes from `end` on. */
function wordAt(bytes: Uint8Array, at: number, end: number): number {
  if (at + 4 <= end) return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
  let word = 0;
  for (let from = end - 1; from >= at; from--) word = (word << 8) | bytes[from];
  return word;
}

/**
 * Austin Appleby's MurmurHash64A of the bytes from `start` up to `end`, with a seed of 32 bits. Stored Bloom
 * filters and HyperLogLogs depend on its every bit.
 */
export function murmur64(bytes: Uint8Array, start: number, end: number, seed: number): Hash64 {
  let high = productHigh(0, end - start);
  let low = Math.imul(end - start, FACTOR_LOW) ^ seed;
  for (let at = start; at < end; at += 8) {
    let blockLow = wordAt(bytes, at, end);
    let blockHigh = wordAt(bytes, at + 4, end);
    if (at + 8 <= end) {
      blockHigh = productHigh(blockHigh, blockLow);
      blockLow = Math.imul(blockLow, FACTOR_LOW) ^ (blockHigh >>> 15);
      blockHigh = productHigh(blockHigh, blockLow);
      blockLow = Math.imul(blockLow, FACTOR_LOW);
    }
    high = productHigh(high ^ blockHigh, low ^ blockLow);
    low = Math.imul(low ^ blockLow, FACTOR_LOW);
  }
  low ^= high >>> 15;
  high = productHigh(high, low);
  return { high, low: Math.imul(low, FACTOR_LOW) ^ (high >>> 15) };
}
