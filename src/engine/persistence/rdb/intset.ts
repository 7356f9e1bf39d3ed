/** A set of integers in ascending order:  | size of each: 4 | count: 4 | integer | … | */
import type { Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';
import { digitsOf, readSigned } from './digits.ts';
import { damaged } from './errors.ts';
import type { Pack } from './listpack.ts';

const HEADER_SIZE = 8;
const SIZES = [2, 4, 8];

export class IntsetReader implements Pack {
  private readonly source: Slice;
  private readonly size: number;
  private at: number;
  private previous: Int64 = -Infinity;

  constructor(source: Slice) {
    const { bytes, start, length } = source;
    this.source = source;
    this.size = length < HEADER_SIZE ? 0 : bytes.readUInt32LE(start);
    this.at = start + HEADER_SIZE;
    if (!SIZES.includes(this.size) || HEADER_SIZE + this.size * bytes.readUInt32LE(start + 4) !== length) {
      throw damaged('an intset does not have the size that it states');
    }
  }

  next(): Slice | undefined {
    if (this.at === this.source.end) return undefined;
    const value = readSigned(this.source.bytes, this.at, this.size);
    if (value <= this.previous) throw damaged('an intset is out of order');
    this.at += this.size;
    return digitsOf((this.previous = value));
  }
}

/** There must be at least one value, and they must ascend. */
export function packIntset(values: readonly Int64[]): Slice {
  const lowest = values[0];
  const highest = values[values.length - 1];
  const size = SIZES.find((one) => lowest >= -(2 ** (one * 8 - 1)) && highest < 2 ** (one * 8 - 1))!;
  const bytes = Buffer.allocUnsafe(HEADER_SIZE + size * values.length);
  let at = bytes.writeUInt32LE(values.length, bytes.writeUInt32LE(size));
  for (const value of values) {
    at = size === 8 ? bytes.writeBigInt64LE(BigInt(value), at) : bytes.writeIntLE(Number(value), at, size);
  }
  return Slice.of(bytes);
}
