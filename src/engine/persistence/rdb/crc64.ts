import type { Slice } from '../../../bytes/slice.ts';
import { viewOf } from './staging.ts';

/** The Jones polynomial, reflected. */
const POLYNOMIAL_HIGH = 0x95ac9329 | 0;
const POLYNOMIAL_LOW = 0xac4bc9b5 | 0;

/** At `zeros * 256 + byte`: the low and high words of the sum of a byte and that many zero bytes. */
const LOW = new Int32Array(8 * 256);
const HIGH = new Int32Array(8 * 256);
/** Fewer bytes do not pay for a view of them. */
const FEWEST_VIEWED = 32;

for (let byte = 0; byte < 256; byte++) {
  let low = byte;
  let high = 0;
  for (let zeros = 0; zeros < 8; zeros++) {
    for (let bit = 0; bit < 8; bit++) {
      const carry = -(low & 1);
      low = ((low >>> 1) | (high << 31)) ^ (carry & POLYNOMIAL_LOW);
      high = (high >>> 1) ^ (carry & POLYNOMIAL_HIGH);
    }
    LOW[zeros * 256 + byte] = low;
    HIGH[zeros * 256 + byte] = high;
  }
}

/** Redis's checksum, taken eight bytes at a time in two 32-bit halves. */
export class Crc64 {
  private readonly words = new Int32Array(2);

  update({ bytes, start, end }: Slice): this {
    const { words } = this;
    let at = start;
    if (end - start >= FEWEST_VIEWED) {
      sumBlocks(viewOf(bytes, start, end), words);
      at = end - ((end - start) & 7);
    }
    for (; at < end; at++) {
      const index = (words[0] ^ bytes[at]) & 0xff;
      words[0] = ((words[0] >>> 8) | (words[1] << 24)) ^ LOW[index];
      words[1] = (words[1] >>> 8) ^ HIGH[index];
    }
    return this;
  }

  /** The sum so far, as a file or a payload stores it. */
  digest(): Buffer {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeInt32LE(this.words[1], bytes.writeInt32LE(this.words[0]));
    return bytes;
  }
}

/** Takes in each whole block of eight bytes. */
function sumBlocks(view: DataView, words: Int32Array): void {
  let low = words[0];
  let high = words[1];
  for (let at = 0, last = view.byteLength - 8; at <= last; at += 8) {
    low ^= view.getInt32(at, true);
    high ^= view.getInt32(at + 4, true);
    const a = 1792 + (low & 0xff);
    const b = 1536 + ((low >>> 8) & 0xff);
    const c = 1280 + ((low >>> 16) & 0xff);
    const d = 1024 + (low >>> 24);
    const e = 768 + (high & 0xff);
    const f = 512 + ((high >>> 8) & 0xff);
    const g = 256 + ((high >>> 16) & 0xff);
    const h = high >>> 24;
    low = LOW[a] ^ LOW[b] ^ (LOW[c] ^ LOW[d]) ^ (LOW[e] ^ LOW[f] ^ (LOW[g] ^ LOW[h]));
    high = HIGH[a] ^ HIGH[b] ^ (HIGH[c] ^ HIGH[d]) ^ (HIGH[e] ^ HIGH[f] ^ (HIGH[g] ^ HIGH[h]));
    // A loop that V8 compiles while it runs would be thrown away at an end that it has never reached.
    words[0] = low;
    words[1] = high;
  }
}
