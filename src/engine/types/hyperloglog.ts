/**
 * A HyperLogLog in a string, byte for byte as Redis keeps it.
 *
 *   | "HYLL" | 0 if dense, 1 if sparse | unused: 3 | the last count: 8, little-endian | registers |
 *
 * The count's highest bit is set while it is out of date.
 */
import { toInt64, type Int64 } from '../../bytes/integer.ts';
import { copyBytes, Slice } from '../../bytes/slice.ts';
import { murmur64 } from '../../core/murmur64.ts';
import { CommandError } from '../errors.ts';
import type { Entry } from '../keyspace/entry.ts';
import { estimate, RANK_BITS } from './hyperloglog-estimate.ts';
import {
  DENSE_BYTES,
  INDEX_BITS,
  joinRuns,
  LARGEST_SPARSE_VALUE,
  raiseDense,
  REGISTER_COUNT,
  Registers,
  RunCursor,
  walkSparse,
  writeRun,
} from './hyperloglog-registers.ts';
import { StringValue } from './string.ts';

const MAGIC = Buffer.from('HYLL').readInt32LE();
const ENCODING_AT = 4;
const COUNT_AT = 8;
const STALE_AT = 15;
const HEADER_BYTES = 16;
const DENSE = 0;
const SPARSE = 1;
const STALE = 0x80;
const SEED = 0xadc83b19 | 0;

/** What one run becomes when a register inside it rises: at most two runs of zeros around one value. */
const replacement = Buffer.alloc(5);
const scratch = new Registers();

function corrupted(): CommandError {
  return new CommandError('INVALIDOBJ Corrupted HLL object detected');
}

function trailingZeros(word: number): number {
  return 31 - Math.clz32(word & -word);
}

export class HyperLogLog {
  readonly string: StringValue;
  private readonly entry: Entry;

  /** Checks the header. Damage to sparse registers shows only when they are read. */
  constructor(string: StringValue) {
    const { entry, length } = string;
    this.string = string;
    this.entry = entry;
    const hasHeader = length >= HEADER_BYTES && entry.bytes.readInt32LE(entry.start) === MAGIC;
    const encoding = hasHeader ? entry.bytes[entry.start + ENCODING_AT] : undefined;
    if (encoding !== SPARSE && (encoding !== DENSE || length !== HEADER_BYTES + DENSE_BYTES)) {
      throw new CommandError('WRONGTYPE Key is not a valid HyperLogLog string value.');
    }
  }

  /** Gives a claimed key an empty one. */
  static create(entry: Entry): HyperLogLog {
    const string = StringValue.zeros(entry, HEADER_BYTES + 2);
    entry.bytes.writeInt32LE(MAGIC, entry.start);
    entry.bytes[entry.start + ENCODING_AT] = SPARSE;
    writeRun(entry.bytes, entry.start + HEADER_BYTES, 0, REGISTER_COUNT);
    return new HyperLogLog(string);
  }

  get isDense(): boolean {
    return this.entry.bytes[this.entry.start + ENCODING_AT] === DENSE;
  }

  /** The registers as they are stored. */
  get body(): Slice {
    const { bytes, start, end } = this.entry;
    return new Slice(bytes, start + HEADER_BYTES, end);
  }

  /** The last count, unless it is out of date. */
  get cachedCount(): Int64 | undefined {
    const { bytes, start } = this.entry;
    if (bytes[start + STALE_AT] & STALE) return undefined;
    if (bytes.readInt32LE(start + COUNT_AT + 4) === 0) return bytes.readUInt32LE(start + COUNT_AT);
    return toInt64(bytes.readBigInt64LE(start + COUNT_AT));
  }

  /** Counts, and keeps the result in the header. */
  recount(): Int64 {
    const count = estimate(this.isDense ? this.unpacked().histogram() : this.sparseHistogram());
    this.entry.bytes.writeBigInt64LE(BigInt(count), this.entry.start + COUNT_AT);
    return count;
  }

  outdateCount(): void {
    this.entry.bytes[this.entry.start + STALE_AT] |= STALE;
  }

  /** Returns whether a register rose. */
  add({ bytes, start, end }: Slice): boolean {
    const { high, low } = murmur64(bytes, start, end, SEED);
    const rest = low >>> INDEX_BITS;
    let zeros = RANK_BITS;
    if (rest !== 0) zeros = trailingZeros(rest);
    else if (high !== 0) zeros = 32 - INDEX_BITS + trailingZeros(high);
    return this.raise(low & (REGISTER_COUNT - 1), zeros + 1, undefined);
  }

  mergeInto(registers: Registers): void {
    if (this.isDense) registers.mergeDense(this.body);
    else if (!registers.mergeSparse(this.body)) throw corrupted();
  }

  /** Takes on registers that its own have been merged into. */
  raiseTo(registers: Registers): void {
    const { values } = registers;
    const cursor = new RunCursor();
    for (let index = 0; index < REGISTER_COUNT && !this.isDense; index++) {
      if (values[index] > 0) this.raise(index, values[index], cursor);
    }
    if (this.isDense) registers.writeDense(this.body);
  }

  /** Its registers, valid until any HyperLogLog is next used. */
  unpacked(): Registers {
    scratch.clear();
    this.mergeInto(scratch);
    return scratch;
  }

  makeDense(): void {
    if (this.isDense) return;
    const { entry } = this;
    const registers = this.unpacked();
    entry.splice(entry.start + HEADER_BYTES, this.body.length, DENSE_BYTES);
    entry.bytes[entry.start + ENCODING_AT] = DENSE;
    registers.writeDense(this.body);
  }

  private sparseHistogram(): Int32Array {
    const histogram = new Int32Array(64);
    histogram[0] = REGISTER_COUNT;
    const isSound = walkSparse(this.body, (_first, length, value) => {
      histogram[0] -= length;
      histogram[value] += length;
    });
    if (!isSound) throw corrupted();
    return histogram;
  }

  private raise(index: number, value: number, cursor: RunCursor | undefined): boolean {
    if (!this.isDense) {
      const hasRisen = this.raiseSparse(index, value, cursor ?? new RunCursor());
      if (hasRisen !== undefined) return hasRisen;
      this.makeDense();
    }
    return raiseDense(this.entry.bytes, this.entry.start + HEADER_BYTES, index, value);
  }

  /** Undefined if the sparse form has no room for the change. */
  private raiseSparse(index: number, value: number, run: RunCursor): boolean | undefined {
    if (value > LARGEST_SPARSE_VALUE) return undefined;
    const { entry, body } = this;
    if (!run.seek(body, index)) throw corrupted();
    if (run.value >= value) return false;
    let size = writeRun(replacement, 0, run.value, index - run.first);
    size = writeRun(replacement, size, value, 1);
    size = writeRun(replacement, size, run.value, run.first + run.length - 1 - index);
    const growth = size - run.byteCount;
    if (growth > 0 && this.string.length + growth > entry.db.keyspace.settings['hll-sparse-max-bytes']) {
      return undefined;
    }
    const runAt = body.start + run.offset;
    run.retreat(body);
    const gap = entry.splice(runAt, run.byteCount, size);
    copyBytes(replacement, 0, size, entry.bytes, gap);
    const spare = joinRuns(this.body, run.offset);
    entry.splice(entry.end - spare, spare, 0);
    return true;
  }
}
