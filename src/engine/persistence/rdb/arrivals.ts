import { EMPTY_SLICE, Slice } from '../../../bytes/slice.ts';
import { Crc64 } from './crc64.ts';
import { RdbInput } from './input.ts';

/** How much is taken on at once, besides what an item wants. */
const AHEAD_BYTES = 64 * 1024;

/** An input whose bytes arrive in chunks. It keeps only what has not been read, and sums what has. */
export class Arrivals extends RdbInput {
  private readonly waiting: Buffer[] = [];
  private waitingBytes = 0;
  /** How much of the first waiting chunk has been taken. */
  private takenBytes = 0;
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
    this.bytes = this.extend(unread, missing);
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
    const chunks = this.waiting.map((chunk, index) => chunk.subarray(index === 0 ? this.takenBytes : 0));
    return Buffer.concat([this.bytes.subarray(this.itemStart, this.end), ...chunks]);
  }

  /** Bytes are copied only where an item runs from one chunk into another. */
  private extend(unread: Buffer, missing: number): Buffer {
    const { takenBytes, waiting } = this;
    const [chunk] = waiting;
    const isWithin = unread.length <= takenBytes && takenBytes + missing <= chunk.length;
    const pieces = this.take(
      Math.min(isWithin ? chunk.length - takenBytes : this.waitingBytes, missing + AHEAD_BYTES),
    );
    if (!isWithin) return Buffer.concat([unread, ...pieces]);
    return chunk.subarray(takenBytes - unread.length, takenBytes + pieces[0].length);
  }

  private take(length: number): Buffer[] {
    const { waiting } = this;
    const pieces: Buffer[] = [];
    let usedUp = 0;
    for (let left = length; left > 0;) {
      const piece = waiting[usedUp].subarray(this.takenBytes, this.takenBytes + left);
      pieces.push(piece);
      left -= piece.length;
      this.takenBytes += piece.length;
      if (this.takenBytes < waiting[usedUp].length) break;
      this.takenBytes = 0;
      usedUp++;
    }
    waiting.splice(0, usedUp);
    this.waitingBytes -= length;
    return pieces;
  }
}
