/** A set of integers in ascending order:  | size of each: 4 | count: 4 | integer | … | */
import type { Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';
import { readSigned } from './digits.ts';
import { damaged } from './errors.ts';

const HEADER_SIZE = 8;
const SIZES = [2, 4, 8];

export class IntsetReader {
  readonly count: number;
  private readonly source: Slice;
  private readonly size: number;

  constructor(source: Slice) {
    const { bytes, start, length } = source;
    this.source = source;
    this.size = length < HEADER_SIZE ? 0 : Number(readSigned(bytes, start, 4));
    this.count = length < HEADER_SIZE ? 0 : Number(readSigned(bytes, start + 4, 4));
    if (!SIZES.includes(this.size) || HEADER_SIZE + this.size * this.count !== length) {
      throw damaged('an intset does not have the size that it states');
    }
    for (let index = 1; index < this.count; index++) {
      if (this.at(index) <= this.at(index - 1)) throw damaged('an intset is out of order');
    }
  }

  at(index: number): Int64 {
    return readSigned(this.source.bytes, this.source.start + HEADER_SIZE + index * this.size, this.size);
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
