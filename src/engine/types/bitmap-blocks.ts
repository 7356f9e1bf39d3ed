/**
 * Work on long runs of bytes, 64 bits at a time. Strings lie at any alignment, so they pass through aligned
 * blocks that fit the processor's cache. V8 compiles these bigint operations to plain instructions.
 */
import { copyBytes, type Slice } from '../../bytes/slice.ts';

export type BitOperation = 'and' | 'or' | 'xor' | 'not';

const BLOCK_BYTES = 16 * 1024;
/** Under this many bytes, a call into Node costs more than it saves. */
const SHORT = 96;

const blockBytes = Buffer.allocUnsafeSlow(BLOCK_BYTES);
const operandBytes = Buffer.allocUnsafeSlow(BLOCK_BYTES);
const block = new BigInt64Array(blockBytes.buffer);
const blockHalves = new Int32Array(blockBytes.buffer);
const operand = new BigInt64Array(operandBytes.buffer);
/** For each of 64 columns, the ones, twos and fours of a running sum. */
const sums = new BigInt64Array(3);
const sumHalves = new Int32Array(sums.buffer);
const CLEAR_BLOCK = Buffer.alloc(BLOCK_BYTES);
const FULL_BLOCK = Buffer.alloc(BLOCK_BYTES, 0xff);

/** Copies `length` bytes, with zeros for those past the source's end. */
function load(target: Buffer, { bytes, start, end }: Slice, from: number, length: number): void {
  const loaded = copyBytes(bytes, start + from, Math.min(start + from + length, end), target, 0);
  if (loaded < length) target.fill(0, loaded, length);
}

export function onesIn(word: number): number {
  const pairs = (word - ((word >>> 1) & 0x55555555)) | 0;
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Harley and Seal's method: adds each eight words to `sums`, and leaves their one word of carries in `block`. */
function foldBlock(wordCount: number): void {
  const words = block;
  for (let index = 0; index < wordCount; index += 8) {
    let ones = sums[0];
    let twos = sums[1];
    const fours = sums[2];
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
    const foursB = (twos & twosC) | ((twos ^ twosC) & twosD);
    sums[0] = sumD ^ words[index + 7];
    sums[1] = twos ^ twosC ^ twosD;
    sums[2] = fours ^ foursA ^ foursB;
    words[index >> 3] = (fours & foursA) | ((fours ^ foursA) & foursB);
  }
}

export function onesInBytes(source: Slice): number {
  let count = 0;
  if (source.length < SHORT) {
    for (let at = source.start; at < source.end; at++) count += onesIn(source.bytes[at]);
    return count;
  }
  sumHalves.fill(0);
  for (let from = 0; from < source.length; from += BLOCK_BYTES) {
    const length = Math.min(BLOCK_BYTES, (source.length - from + 63) & ~63);
    load(blockBytes, source, from, length);
    foldBlock(length >> 3);
    let carries = 0;
    for (let index = 0; index < length >> 5; index++) carries += onesIn(blockHalves[index]);
    count += carries * 8;
  }
  for (let index = 0; index < sumHalves.length; index++) count += onesIn(sumHalves[index]) << (index >> 1);
  return count;
}

/** The offset of the first byte that is not `filler`, or `to`. */
export function skipBytes(bytes: Buffer, from: number, to: number, filler: 0 | 0xff): number {
  const model = filler === 0 ? CLEAR_BLOCK : FULL_BLOCK;
  let at = from;
  for (const near = Math.min(to, from + SHORT); at < near; at++) if (bytes[at] !== filler) return at;
  for (let step = BLOCK_BYTES; step >= SHORT; step >>= 3) {
    while (at + step <= to && bytes.compare(model, 0, step, at, at + step) === 0) at += step;
  }
  while (at < to && bytes[at] === filler) at++;
  return at;
}

/** Each may run up to three words past its count. */
const COMBINERS = {
  and(wordCount: number): void {
    for (let index = 0; index < wordCount; index += 4) {
      block[index] &= operand[index];
      block[index + 1] &= operand[index + 1];
      block[index + 2] &= operand[index + 2];
      block[index + 3] &= operand[index + 3];
    }
  },
  or(wordCount: number): void {
    for (let index = 0; index < wordCount; index += 4) {
      block[index] |= operand[index];
      block[index + 1] |= operand[index + 1];
      block[index + 2] |= operand[index + 2];
      block[index + 3] |= operand[index + 3];
    }
  },
  xor(wordCount: number): void {
    for (let index = 0; index < wordCount; index += 4) {
      block[index] ^= operand[index];
      block[index + 1] ^= operand[index + 1];
      block[index + 2] ^= operand[index + 2];
      block[index + 3] ^= operand[index + 3];
    }
  },
};

/** Fills `target`, which may be one of the sources. */
export function combine(operation: BitOperation, sources: readonly Slice[], target: Slice): void {
  const combineBlocks = COMBINERS[operation === 'not' ? 'xor' : operation];
  if (operation === 'not') operandBytes.fill(0xff, 0, Math.min(BLOCK_BYTES, target.length));
  for (let from = 0; from < target.length; from += BLOCK_BYTES) {
    const length = Math.min(BLOCK_BYTES, target.length - from);
    const wordCount = (length + 7) >> 3;
    load(blockBytes, sources[0], from, length);
    if (operation === 'not') combineBlocks(wordCount);
    for (let index = 1; index < sources.length; index++) {
      if (from >= sources[index].length && operation !== 'and') continue;
      load(operandBytes, sources[index], from, length);
      combineBlocks(wordCount);
    }
    copyBytes(blockBytes, 0, length, target.bytes, target.start + from);
  }
}
