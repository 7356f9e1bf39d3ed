import { EMPTY_SLICE } from '../bytes/slice.ts';
import { ByteWriter } from '../bytes/writer.ts';
import { returnBuffer, takeBuffer } from './spare-buffers.ts';

const NO_BYTES = EMPTY_SLICE.bytes;
const BLOCK_BYTES = 1024 * 1024;
/** Room is never made for more than this many times the bytes that have arrived. */
const FASTEST_GROWTH = 8;

/**
 * A connection's unread bytes, from `at` to `end`. A chunk is read where it lies, and only what is left over
 * is copied. The heap holds no object for each chunk, however small they come.
 */
export class InputBuffer {
  bytes = NO_BYTES;
  at = 0;
  end = 0;
  /** How many bytes from `at` the reader is known to need. */
  wantedBytes = 0;
  private isBorrowed = false;
  /** What arrived while the reader was far behind, in blocks, so that a long pipeline is never moved as a whole. */
  private readonly backlog: ByteWriter[] = [];
  private backlogBytes = 0;

  get length(): number {
    return this.end - this.at + this.backlogBytes;
  }

  feed(chunk: Buffer, length: number): void {
    const heldBytes = this.end - this.at;
    if (this.backlogBytes > 0 || heldBytes > this.wantedBytes + BLOCK_BYTES) this.postpone(chunk, length);
    else if (heldBytes > 0) this.append(chunk, length);
    else this.adopt(chunk, length, true);
  }

  /** Lets go of the last chunk, and of a buffer with little or nothing left to read. */
  release(): void {
    if (this.at === this.end) this.adopt(NO_BYTES, 0, false);
    else if (this.isBorrowed || this.isMostlyRead) this.move(0);
  }

  /** Adds the next block of the backlog to the readable bytes, if there is one. */
  refill(): boolean {
    if (this.backlogBytes === 0) return false;
    const { bytes, length } = this.backlog.shift()!;
    this.backlogBytes -= length;
    this.append(bytes, length);
    return true;
  }

  private get isMostlyRead(): boolean {
    return this.at > BLOCK_BYTES + (this.end - this.at) * FASTEST_GROWTH;
  }

  private append(chunk: Buffer, length: number): void {
    if (this.isBorrowed || this.end + length > this.bytes.length) this.move(length);
    this.end += chunk.copy(this.bytes, this.end, 0, length);
  }

  /** Moves the unread bytes to a buffer with room for more. */
  private move(incomingBytes: number): void {
    const neededBytes = this.end - this.at + incomingBytes;
    // The chunk that completes a large value may bring the next commands too.
    const enoughBytes = this.wantedBytes + Math.min(this.wantedBytes, BLOCK_BYTES);
    const size = Math.max(neededBytes * 2, Math.min(enoughBytes, neededBytes * FASTEST_GROWTH));
    const bytes = takeBuffer(size);
    this.adopt(bytes, this.bytes.copy(bytes, 0, this.at, this.end), false);
  }

  private adopt(bytes: Buffer, end: number, isBorrowed: boolean): void {
    if (!this.isBorrowed) returnBuffer(this.bytes);
    this.bytes = bytes;
    this.at = 0;
    this.end = end;
    this.isBorrowed = isBorrowed;
  }

  private postpone(chunk: Buffer, length: number): void {
    const last = this.backlog.at(-1);
    if (!last || last.length + length > BLOCK_BYTES) this.backlog.push(new ByteWriter(BLOCK_BYTES));
    const block = this.backlog.at(-1)!;
    block.length += chunk.copy(block.reserve(length), block.length, 0, length);
    this.backlogBytes += length;
  }
}
