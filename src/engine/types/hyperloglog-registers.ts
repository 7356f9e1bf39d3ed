/**
 * The two forms in which Redis stores a HyperLogLog's 16,384 registers.
 *
 * Dense: six bits each, the lowest bits first, so three bytes hold four registers.
 *
 * Sparse: runs of equal registers.
 *   00nnnnnn            n + 1 zeros
 *   01nnnnnn nnnnnnnn   n + 1 zeros
 *   1vvvvvnn            n + 1 registers of value v + 1
 *
 * A client can store any bytes, so sparse runs may cover too few or too many registers, or stop halfway.
 */
import type { Slice } from '../../bytes/slice.ts';

export const INDEX_BITS = 14;
export const REGISTER_COUNT = 1 << INDEX_BITS;
export const DENSE_BYTES = (REGISTER_COUNT * 6) / 8;
export const LARGEST_SPARSE_VALUE = 32;

const VALUES = 0x80;
const LONG_ZEROS = 0x40;
const LONGEST_SHORT_ZEROS = 64;
const LONGEST_VALUES = 4;
/** How many runs Redis looks at when it tidies up after a change. The stored bytes depend on it. */
const TIDIED_RUNS = 5;

const TALLIES = new Int32Array(256);

/** Returns whether the register was lower. */
export function raiseDense(bytes: Buffer, start: number, index: number, value: number): boolean {
  const at = start + (index >> 2) * 3;
  const shift = (index & 3) * 6;
  const group = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16);
  if (((group >> shift) & 63) >= value) return false;
  bytes.writeUIntLE((group & ~(63 << shift)) | (value << shift), at, 3);
  return true;
}

function viewOf({ bytes, start, length }: Slice): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset + start, length);
}

/** Gives each of the four registers in the low 24 bits a byte. */
function widen(group: number): number {
  const pairs = (group & 0xfff) | ((group << 4) & 0xfff0000);
  return (pairs & 0x3f003f) | ((pairs << 2) & 0x3f003f00);
}

function narrow(quad: number): number {
  const pairs = (quad & 0x3f003f) | ((quad >> 2) & 0xfc00fc0);
  return (pairs & 0xfff) | ((pairs >> 4) & 0xfff000);
}

/** The greater of each pair of bytes, which are all under 64. */
function greaterBytes(left: number, right: number): number {
  const wins = ((left | 0x40404040) - right) & 0x40404040;
  return right ^ ((left ^ right) & (wins - (wins >> 6)));
}

/** Each of the four has its own tallies, so that equal neighbours do not wait for each other's increments. */
function tally(quad: number): void {
  TALLIES[quad & 63]++;
  TALLIES[64 | ((quad >> 8) & 63)]++;
  TALLIES[128 | ((quad >> 16) & 63)]++;
  TALLIES[192 | ((quad >> 24) & 63)]++;
}

/** Registers as one byte each, in which values are merged and counted. */
export class Registers {
  readonly values = new Uint8Array(REGISTER_COUNT);
  private readonly quads = new Int32Array(this.values.buffer);
  private isClear = true;

  clear(): void {
    this.values.fill(0);
    this.isClear = true;
  }

  /** Sixteen registers at a time: three stored words become four. */
  mergeDense(body: Slice): void {
    const { quads, isClear } = this;
    const stored = viewOf(body);
    for (let index = 0, at = 0; index < quads.length; index += 4, at += 12) {
      const first = stored.getInt32(at, true);
      const second = stored.getInt32(at + 4, true);
      const third = stored.getInt32(at + 8, true);
      const quadA = widen(first);
      const quadB = widen((first >>> 24) | (second << 8));
      const quadC = widen((second >>> 16) | (third << 16));
      const quadD = widen(third >>> 8);
      quads[index] = isClear ? quadA : greaterBytes(quads[index], quadA);
      quads[index + 1] = isClear ? quadB : greaterBytes(quads[index + 1], quadB);
      quads[index + 2] = isClear ? quadC : greaterBytes(quads[index + 2], quadC);
      quads[index + 3] = isClear ? quadD : greaterBytes(quads[index + 3], quadD);
    }
    this.isClear = false;
  }

  /** Returns whether the runs were sound. */
  mergeSparse(runs: Slice): boolean {
    const { values } = this;
    this.isClear = false;
    return walkSparse(runs, (first, length, value) => {
      for (let index = first; index < first + length; index++) values[index] = Math.max(values[index], value);
    });
  }

  writeDense(body: Slice): void {
    const { quads } = this;
    const stored = viewOf(body);
    for (let index = 0, at = 0; index < quads.length; index += 4, at += 12) {
      const second = narrow(quads[index + 1]);
      const third = narrow(quads[index + 2]);
      stored.setInt32(at, narrow(quads[index]) | (second << 24), true);
      stored.setInt32(at + 4, (second >>> 8) | (third << 16), true);
      stored.setInt32(at + 8, (third >>> 16) | (narrow(quads[index + 3]) << 8), true);
    }
  }

  /** How many registers hold each value, valid until the next call. */
  histogram(): Int32Array {
    const { quads } = this;
    const tallies = TALLIES.fill(0);
    for (let first = 0; first < quads.length; first += 4) {
      if ((quads[first] | quads[first + 1] | quads[first + 2] | quads[first + 3]) === 0) continue;
      tally(quads[first]);
      tally(quads[first + 1]);
      tally(quads[first + 2]);
      tally(quads[first + 3]);
    }
    tallies[0] = REGISTER_COUNT;
    for (let value = 1; value < 64; value++) {
      tallies[value] += tallies[64 | value] + tallies[128 | value] + tallies[192 | value];
      tallies[0] -= tallies[value];
    }
    return tallies;
  }
}

function runBytes(code: number): number {
  return code >> 6 === 1 ? 2 : 1;
}

function runValue(code: number): number {
  return code & VALUES ? ((code >> 2) & 31) + 1 : 0;
}

function runLength(bytes: Buffer, at: number, end: number): number {
  const code = bytes[at];
  if (code & VALUES) return (code & 3) + 1;
  if (code < LONG_ZEROS) return code + 1;
  return (((code & 63) << 8) | (at + 1 < end ? bytes[at + 1] : 0)) + 1;
}

/** Visits the runs that are not zeros. Returns whether the runs cover exactly all registers. */
export function walkSparse(
  { bytes, start, end }: Slice,
  visit: (first: number, length: number, value: number) => void,
): boolean {
  let first = 0;
  for (let at = start; at < end; at += runBytes(bytes[at])) {
    const length = runLength(bytes, at, end);
    if (first + length > REGISTER_COUNT) return false;
    if (bytes[at] & VALUES) visit(first, length, runValue(bytes[at]));
    first += length;
  }
  return first === REGISTER_COUNT;
}

/** In the words of PFDEBUG DECODE. */
export function describeSparse({ bytes, start, end }: Slice): string {
  const words: string[] = [];
  for (let at = start; at < end && words.length <= REGISTER_COUNT; at += runBytes(bytes[at])) {
    const length = runLength(bytes, at, end);
    if (bytes[at] & VALUES) words.push(`v:${runValue(bytes[at])},${length}`);
    else words.push(`${bytes[at] & LONG_ZEROS ? 'Z' : 'z'}:${length}`);
  }
  return words.join(' ');
}

/** Returns the offset after the run. A run of no registers takes no bytes. */
export function writeRun(bytes: Buffer, at: number, value: number, length: number): number {
  if (length === 0) return at;
  if (value > 0) bytes[at] = VALUES | ((value - 1) << 2) | (length - 1);
  else if (length <= LONGEST_SHORT_ZEROS) bytes[at] = length - 1;
  else {
    bytes[at++] = LONG_ZEROS | ((length - 1) >> 8);
    bytes[at] = length - 1;
  }
  return at + 1;
}

/** A place among sparse runs. It goes on from where it was, so that rising registers are found in one pass. */
export class RunCursor {
  /** Where the run starts, and the one before it, counted from the first run's byte. */
  offset = 0;
  previousOffset = 0;
  /** The run's first register. */
  first = 0;
  length = 0;
  value = 0;
  byteCount = 0;

  /** Moves to the run that holds a register, and returns whether there is one. */
  seek(runs: Slice, index: number): boolean {
    if (!this.advance(runs, index)) return false;
    if (this.offset === 0 || this.previousOffset < this.offset) return true;
    // It is still in the run that it retreated to, and does not know the one before that.
    this.offset = this.previousOffset = this.first = 0;
    return this.advance(runs, index);
  }

  /** Steps back to the run before, whose start no change to this one can move. */
  retreat({ bytes, start, end }: Slice): void {
    if (this.offset === this.previousOffset) return;
    this.offset = this.previousOffset;
    this.first -= runLength(bytes, start + this.offset, end);
  }

  private advance({ bytes, start, end }: Slice, index: number): boolean {
    let { first } = this;
    let previous = start + this.previousOffset;
    for (let at = start + this.offset; at < end; at += runBytes(bytes[at])) {
      const length = runLength(bytes, at, end);
      if (index < first + length) {
        this.offset = at - start;
        this.previousOffset = previous - start;
        this.first = first;
        this.length = length;
        this.value = runValue(bytes[at]);
        this.byteCount = runBytes(bytes[at]);
        return at + this.byteCount <= end;
      }
      first += length;
      previous = at;
    }
    return false;
  }
}

/** Joins neighbouring runs of one value, from `offset` on. Returns how many bytes at the end are now spare. */
export function joinRuns({ bytes, start, end }: Slice, offset: number): number {
  let last = end;
  for (let at = start + offset, step = 0; at + 1 < last && step < TIDIED_RUNS; step++) {
    const value = runValue(bytes[at]);
    const isTwin = value > 0 && value === runValue(bytes[at + 1]);
    const length = isTwin ? runLength(bytes, at, last) + runLength(bytes, at + 1, last) : Infinity;
    if (length > LONGEST_VALUES) at += runBytes(bytes[at]);
    else bytes.copyWithin(writeRun(bytes, at, value, length), at + 2, last--);
  }
  return end - last;
}
