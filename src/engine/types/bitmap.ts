/** A string as a row of bits. Bit 0 is the highest bit of the first byte, and bits past the end are 0. */
import { copyBytes, type Slice } from '../../bytes/slice.ts';

export type BitOperation = 'and' | 'or' | 'xor' | 'not';

/** Under this many bytes, making a view of words costs more than it saves. */
const LEAST_BYTES_FOR_WORDS = 128;
const NO_WORDS = new Int32Array(0);

export function byteOf(bitOffset: number): number {
  return Math.floor(bitOffset / 8);
}

export function bitAt(bitmap: Slice, offset: number): number {
  const index = byteOf(offset);
  return index < bitmap.length ? (bitmap.at(index) >> (7 - (offset & 7))) & 1 : 0;
}

/** The bit must be inside the string. */
export function flipBit({ bytes, start }: Slice, offset: number): void {
  bytes[start + byteOf(offset)] ^= 0x80 >> (offset & 7);
}

/** Up to 32 bits, as an unsigned number. */
function readBits(bitmap: Slice, offset: number, width: number): number {
  const first = byteOf(offset);
  const reach = (offset & 7) + width;
  let window = 0;
  for (let index = first; index <= first + ((reach - 1) >> 3); index++) {
    window = window * 256 + (index < bitmap.length ? bitmap.at(index) : 0);
  }
  return ((window / (1 << (-reach & 7))) & (-1 >>> (32 - width))) >>> 0;
}

function writeBits({ bytes, start }: Slice, offset: number, width: number, value: number): void {
  const reach = (offset & 7) + width;
  let at = start + byteOf(offset) + ((reach - 1) >> 3);
  for (let rest = value, left = width, shift = -reach & 7; left > 0; shift = 0, at--) {
    const taken = Math.min(left, 8 - shift);
    const mask = ((1 << taken) - 1) << shift;
    bytes[at] = (bytes[at] & ~mask) | ((rest << shift) & mask);
    rest >>>= taken;
    left -= taken;
  }
}

/** Up to 64 bits, as an unsigned integer. */
export function readField(bitmap: Slice, offset: number, width: number): bigint {
  if (width <= 32) return BigInt(readBits(bitmap, offset, width));
  const high = BigInt(readBits(bitmap, offset, width - 32));
  return (high << 32n) | BigInt(readBits(bitmap, offset + width - 32, 32));
}

/** Writes the low bits of `value`. The field must be inside the string. */
export function writeField(bitmap: Slice, offset: number, width: number, value: bigint): void {
  const lowWidth = Math.min(width, 32);
  writeBits(bitmap, offset + width - lowWidth, lowWidth, Number(BigInt.asIntN(32, value)));
  if (width > 32) writeBits(bitmap, offset, width - 32, Number(BigInt.asIntN(32, value >> 32n)));
}

/** The aligned words between two offsets, in groups of eight, and the offset at which they start. */
function wordsWithin(bytes: Buffer, from: number, to: number): { words: Int32Array; wordsAt: number } {
  if (to - from < LEAST_BYTES_FOR_WORDS) return { words: NO_WORDS, wordsAt: from };
  const wordsAt = from + (-(bytes.byteOffset + from) & 3);
  return {
    words: new Int32Array(bytes.buffer, bytes.byteOffset + wordsAt, ((to - wordsAt) >> 5) << 3),
    wordsAt,
  };
}

function onesIn(word: number): number {
  const pairs = (word - ((word >>> 1) & 0x55555555)) | 0;
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Harley and Seal's method: eight words pass through carry-save adders, and only the last carry is counted. */
function onesInWords(words: Int32Array): number {
  let ones = 0;
  let twos = 0;
  let fours = 0;
  let eightCount = 0;
  for (let index = 0; index < words.length; index += 8) {
    const sumA = ones ^ words[index];
    const twosA = (ones & words[index]) | (sumA & words[index + 1]);
    ones = sumA ^ words[index + 1];
    const sumB = ones ^ words[index + 2];
    const twosB = (ones & words[index + 2]) | (sumB & words[index + 3]);
    ones = sumB ^ words[index + 3];
    const foursA = (twos & twosA) | ((twos ^ twosA) & twosB);
    twos ^= twosA ^ twosB;
    const sumC = ones ^ words[index + 4];
    const twosC = (ones & words[index + 4]) | (sumC & words[index + 5]);
    ones = sumC ^ words[index + 5];
    const sumD = ones ^ words[index + 6];
    const twosD = (ones & words[index + 6]) | (sumD & words[index + 7]);
    ones = sumD ^ words[index + 7];
    const foursB = (twos & twosC) | ((twos ^ twosC) & twosD);
    twos ^= twosC ^ twosD;
    eightCount += onesIn((fours & foursA) | ((fours ^ foursA) & foursB));
    fours ^= foursA ^ foursB;
  }
  return eightCount * 8 + onesIn(fours) * 4 + onesIn(twos) * 2 + onesIn(ones);
}

/** How many bits are set from `first` to `last`, which are both inside the string. */
export function countOnes({ bytes, start }: Slice, first: number, last: number): number {
  const from = start + byteOf(first);
  const to = start + byteOf(last) + 1;
  const { words, wordsAt } = wordsWithin(bytes, from, to);
  let count = onesInWords(words);
  for (let at = from; at < wordsAt; at++) count += onesIn(bytes[at]);
  for (let at = wordsAt + words.byteLength; at < to; at++) count += onesIn(bytes[at]);
  return count - onesIn(bytes[from] >> (8 - (first & 7))) - onesIn(bytes[to - 1] & (0x7f >> (last & 7)));
}

/** The offset of the first byte that is not `filler`, or `to`. */
function skipBytes(bytes: Buffer, from: number, to: number, filler: number): number {
  const { words, wordsAt } = wordsWithin(bytes, from, to);
  let at = from;
  while (at < wordsAt && bytes[at] === filler) at++;
  if (at < wordsAt) return at;
  const word = filler === 0 ? 0 : -1;
  let index = 0;
  for (; index < words.length; index += 4) {
    const odd =
      (words[index] ^ word) |
      (words[index + 1] ^ word) |
      (words[index + 2] ^ word) |
      (words[index + 3] ^ word);
    if (odd !== 0) break;
  }
  at += index * 4;
  while (at < to && bytes[at] === filler) at++;
  return at;
}

/** The first bit with this value from `first` to `last`, which are both inside the string, or -1. */
export function findBit({ bytes, start }: Slice, bit: number, first: number, last: number): number {
  const filler = bit === 1 ? 0 : 0xff;
  const to = start + byteOf(last) + 1;
  let at = start + byteOf(first);
  let matches = (bytes[at] ^ filler) & (0xff >> (first & 7));
  if (matches === 0) {
    at = skipBytes(bytes, at + 1, to, filler);
    if (at === to) return -1;
    matches = bytes[at] ^ filler;
  }
  const found = (at - start) * 8 + Math.clz32(matches) - 24;
  return found <= last ? found : -1;
}

/** Strings lie at any alignment, so they are combined through two aligned blocks that fit the processor's cache. */
const BLOCK_BYTES = 16 * 1024;
const resultBytes = Buffer.allocUnsafeSlow(BLOCK_BYTES);
const operandBytes = Buffer.allocUnsafeSlow(BLOCK_BYTES);
const result = new BigInt64Array(resultBytes.buffer);
const operand = new BigInt64Array(operandBytes.buffer);

function loadBlock(block: Buffer, { bytes, start, end }: Slice, from: number, length: number): void {
  const loaded = copyBytes(bytes, start + from, Math.min(start + from + length, end), block, 0);
  if (loaded < length) block.fill(0, loaded, length);
}

/** V8 compiles these to plain 64-bit instructions, with no bigint allocated. */
const COMBINERS: Record<BitOperation, (wordCount: number) => void> = {
  and(wordCount) {
    for (let index = 0; index < wordCount; index++) result[index] &= operand[index];
  },
  or(wordCount) {
    for (let index = 0; index < wordCount; index++) result[index] |= operand[index];
  },
  xor(wordCount) {
    for (let index = 0; index < wordCount; index++) result[index] ^= operand[index];
  },
  not(wordCount) {
    for (let index = 0; index < wordCount; index++) result[index] ^= -1n;
  },
};

/** Fills `target`, which may be one of the sources. */
export function combine(operation: BitOperation, sources: readonly Slice[], target: Slice): void {
  const combineBlocks = COMBINERS[operation];
  for (let from = 0; from < target.length; from += BLOCK_BYTES) {
    const length = Math.min(BLOCK_BYTES, target.length - from);
    const wordCount = (length + 7) >> 3;
    loadBlock(resultBytes, sources[0], from, length);
    if (operation === 'not') combineBlocks(wordCount);
    for (let index = 1; index < sources.length; index++) {
      if (from >= sources[index].length && operation !== 'and') continue;
      loadBlock(operandBytes, sources[index], from, length);
      combineBlocks(wordCount);
    }
    copyBytes(resultBytes, 0, length, target.bytes, target.start + from);
  }
}
