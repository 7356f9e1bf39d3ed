import type { Slice } from '../../../bytes/slice.ts';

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

/** Redis's checksum, taken eight bytes at a time in two 32-bit halves. */
export class Crc64 {
  private readonly words = new Int32Array(2);

  update({ bytes, start, end }: Slice): this {
    const table = TABLE;
    let low = this.words[0];
    let high = this.words[1];
    let at = start;
    for (; at + 8 <= end; at += 8) {
      const a = 3584 + (((low ^ bytes[at]) & 0xff) << 1);
      const b = 3072 + ((((low >>> 8) ^ bytes[at + 1]) & 0xff) << 1);
      const c = 2560 + ((((low >>> 16) ^ bytes[at + 2]) & 0xff) << 1);
      const d = 2048 + (((low >>> 24) ^ bytes[at + 3]) << 1);
      const e = 1536 + (((high ^ bytes[at + 4]) & 0xff) << 1);
      const f = 1024 + ((((high >>> 8) ^ bytes[at + 5]) & 0xff) << 1);
      const g = 512 + ((((high >>> 16) ^ bytes[at + 6]) & 0xff) << 1);
      const h = ((high >>> 24) ^ bytes[at + 7]) << 1;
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
