import type { Slice } from '../../../bytes/slice.ts';
import { viewOf } from './staging.ts';

const SHORTEST_WORTH_A_VIEW = 512;

/** The Jones polynomial, reflected. */
const POLYNOMIAL_HIGH = 0x95ac9329 | 0;
const POLYNOMIAL_LOW = 0xac4bc9b5 | 0;

/** At `(zeros * 256 + byte) * 2`: the low and high words of the sum of a byte and that many zero bytes. */
const TABLE = new Int32Array(8 * 256 * 2);

for (let byte = 0; byte < 256; byte++) {
  let low = byte;
  let high = 0;
  for (let zeros = 0; zeros < 8; zeros++) {
    for (let bit = 0; bit < 8; bit++) {
      const carry = -(low & 1);
      low = ((low >>> 1) | (high << 31)) ^ (carry & POLYNOMIAL_LOW);
      high = (high >>> 1) ^ (carry & POLYNOMIAL_HIGH);
    }
    TABLE[(zeros * 256 + byte) * 2] = low;
    TABLE[(zeros * 256 + byte) * 2 + 1] = high;
  }
}

function wordAt(bytes: Buffer, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

/** Redis's checksum, taken eight bytes at a time in two 32-bit halves. */
export class Crc64 {
  private readonly words = new Int32Array(2);

  update({ bytes, start, end }: Slice): this {
    const table = TABLE;
    let low = this.words[0];
    let high = this.words[1];
    let at = start;
    const view = end - start >= SHORTEST_WORTH_A_VIEW ? viewOf(bytes) : undefined;
    for (; at + 8 <= end; at += 8) {
      low ^= view ? view.getInt32(at, true) : wordAt(bytes, at);
      high ^= view ? view.getInt32(at + 4, true) : wordAt(bytes, at + 4);
      const a = 3584 + ((low << 1) & 0x1fe);
      const b = 3072 + ((low >>> 7) & 0x1fe);
      const c = 2560 + ((low >>> 15) & 0x1fe);
      const d = 2048 + ((low >>> 23) & 0x1fe);
      const e = 1536 + ((high << 1) & 0x1fe);
      const f = 1024 + ((high >>> 7) & 0x1fe);
      const g = 512 + ((high >>> 15) & 0x1fe);
      const h = (high >>> 23) & 0x1fe;
      low = table[a] ^ table[b] ^ table[c] ^ table[d] ^ table[e] ^ table[f] ^ table[g] ^ table[h];
      high = table[a + 1] ^ table[b + 1] ^ table[c + 1] ^ table[d + 1];
      high ^= table[e + 1] ^ table[f + 1] ^ table[g + 1] ^ table[h + 1];
    }
    for (; at < end; at++) {
      const index = ((low ^ bytes[at]) & 0xff) << 1;
      low = ((low >>> 8) | (high << 24)) ^ table[index];
      high = (high >>> 8) ^ table[index + 1];
    }
    this.words[0] = low;
    this.words[1] = high;
    return this;
  }

  /** The sum so far, as a file or a payload stores it. */
  digest(): Buffer {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeInt32LE(this.words[1], bytes.writeInt32LE(this.words[0]));
    return bytes;
  }
}
