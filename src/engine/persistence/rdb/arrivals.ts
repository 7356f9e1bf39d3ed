import { EMPTY_SLICE, Slice } from '../../../bytes/slice.ts';
import { Crc64 } from './crc64.ts';
import { RdbInput } from './input.ts';

/** How much is taken on at once, when the input has to be joined to what came after it. */
const JOINED_BYTES = 64 * 1024;

/** An input whose bytes arrive in chunks. It keeps only what has not been read, and sums what has. */
export class Arrivals extends RdbInput {
  private readonly waiting: Buffer[] = [];
  private waitingBytes = 0;
  private readonly checksum = new Crc64();
  private summedTo = 0;
  /** The offset in the whole data of the start of `bytes`. */
  private bytesOffset = 0;

  constructor() {
    super(EMPTY_SLICE);
  }

  /** The offset of the current item in the whole data. */
  get offset(): number {
    return this.bytesOffset + this.itemStart;
  }

  add(chunk: Buffer): void {
    this.waiting.push(chunk);
    this.waitingBytes += chunk.length;
  }

  /** Between items: makes sure of the bytes that the next one is known to want. False if they have yet to come. */
  refill(): boolean {
    if (this.wantedBytes === 0) return true;
    const unread = this.bytes.subarray(this.itemStart, this.end);
    const missing = this.wantedBytes - unread.length;
    if (missing > this.waitingBytes) return false;
    this.sum();
    this.bytesOffset += this.itemStart;
    const pieces = this.take(Math.min(this.waitingBytes, missing + JOINED_BYTES));
    this.bytes = Buffer.concat([unread, ...pieces]);
    this.end = this.bytes.length;
    this.at = this.itemStart = this.summedTo = this.wantedBytes = 0;
    return true;
  }

  /** The checksum of all that came before the current item. */
  sum(): Crc64 {
    const start = this.summedTo;
    this.summedTo = this.itemStart;
    return this.checksum.update(new Slice(this.bytes, start, this.itemStart));
  }

  /** All that has arrived and has not been read. */
  unread(): Buffer {
    return Buffer.concat([this.bytes.subarray(this.itemStart, this.end), ...this.waiting]);
  }

  private take(length: number): Buffer[] {
    const { waiting } = this;
    let count = 0;
    let left = length;
    for (; count < waiting.length && waiting[count].length <= left; count++) left -= waiting[count].length;
    const pieces = waiting.splice(0, count);
    if (left > 0) {
      pieces.push(waiting[0].subarray(0, left));
      waiting[0] = waiting[0].subarray(left);
    }
    this.waitingBytes -= length;
    return pieces;
  }
}
