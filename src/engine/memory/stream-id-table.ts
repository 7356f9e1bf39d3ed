/**
 * Records of one size in the order of their ids, in chunks that are each a sorted array.
 *
 *   record:  | ms: 8 | sequence: 8 | payload |
 */
import type { Arena } from './arena.ts';
import { Block } from './region.ts';
import { readUnsigned, StreamId, writeUnsigned } from './stream-id.ts';
import { PieceIndex, type Piece } from './stream-index.ts';

const HALF_SIZE = 8;
const ID_SIZE = 2 * HALF_SIZE;
const CHUNK_RECORDS = 64;

class Chunk implements Piece<Chunk> {
  readonly block: Block;
  floorId: StreamId;
  previous: Chunk | undefined = undefined;
  next: Chunk | undefined = undefined;

  constructor(block: Block, floorId: StreamId) {
    this.block = block;
    this.floorId = floorId;
  }
}

function readId(bytes: Buffer, at: number): StreamId {
  return new StreamId(readUnsigned(bytes, at, HALF_SIZE), readUnsigned(bytes, at + HALF_SIZE, HALF_SIZE));
}

/** Negative when the record comes before the id. */
function compareAt(bytes: Buffer, at: number, id: StreamId): number {
  const ms = readUnsigned(bytes, at, HALF_SIZE);
  if (ms !== id.ms) return ms < id.ms ? -1 : 1;
  const sequence = readUnsigned(bytes, at + HALF_SIZE, HALF_SIZE);
  if (sequence === id.sequence) return 0;
  return sequence < id.sequence ? -1 : 1;
}

/** Its methods leave `bytes` and `payloadAt` on the record that they found or added, until the next call. */
export class IdTable {
  size = 0;
  readonly chunks: PieceIndex<Chunk>;
  private readonly recordSize: number;
  private chunk: Chunk | undefined = undefined;
  private at = 0;

  constructor(arena: Arena, payloadSize: number) {
    this.chunks = new PieceIndex(arena);
    this.recordSize = ID_SIZE + payloadSize;
  }

  get bytes(): Buffer {
    return this.chunk!.block.bytes;
  }

  get payloadAt(): number {
    return this.at + ID_SIZE;
  }

  get lastId(): StreamId | undefined {
    const block = this.chunks.last?.block;
    return block && readId(block.bytes, block.end - this.recordSize);
  }

  /** If the id is missing, this stops where it would stand. */
  find(id: StreamId): boolean {
    const chunk = (this.chunk = this.chunks.find(id));
    if (!chunk) return false;
    const { bytes, start, end } = chunk.block;
    const { recordSize } = this;
    // Most ids are added after the last, and removed from the front.
    this.at = end;
    if (compareAt(bytes, end - recordSize, id) < 0) return false;
    for (let low = 0, high = ((end - start) / recordSize) | 0, middle = 0; ; middle = (low + high) >> 1) {
      this.at = start + middle * recordSize;
      if (low === high) return false;
      const order = compareAt(bytes, this.at, id);
      if (order === 0) return true;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
  }

  /** The first id that is not before this one. */
  from(id: StreamId): StreamId | undefined {
    return this.find(id) ? id : this.settle();
  }

  /** The id after the one that was last returned, if the table has not been changed or searched since. */
  next(): StreamId | undefined {
    this.at += this.recordSize;
    return this.settle();
  }

  /** Adds the id that `find` has just missed, with an unset payload. If this fails, the table is as it was. */
  insert(id: StreamId): void {
    const { chunks, chunk, recordSize } = this;
    const isFull = chunk && chunk.block.end - chunk.block.start === CHUNK_RECORDS * recordSize;
    if (!chunk || (isFull && !chunk.next && this.at === chunk.block.end)) {
      this.chunk = new Chunk(new Block(chunks.arena, recordSize), id);
      this.at = this.chunk.block.start;
      chunks.addAfter(chunk, this.chunk);
    } else if (isFull) {
      this.split(chunk);
      this.find(id);
      return this.insert(id);
    } else {
      this.at = chunks.splice(chunk, this.at, 0, recordSize);
      if (!chunk.previous && id.isBefore(chunk.floorId)) chunk.floorId = id;
    }
    const { bytes } = this;
    writeUnsigned(id.sequence, bytes, writeUnsigned(id.ms, bytes, this.at, HALF_SIZE), HALF_SIZE);
    this.size++;
  }

  /** Removes the record that was just found. */
  remove(): void {
    const chunk = this.chunk!;
    if (chunk.block.end - chunk.block.start === this.recordSize) this.chunks.remove(chunk);
    else this.chunks.splice(chunk, this.at, this.recordSize, 0);
    this.chunk = undefined;
    this.size--;
  }

  copyFrom(source: IdTable): void {
    const { chunks } = this;
    for (let chunk = source.chunks.first; chunk; chunk = chunk.next) {
      chunks.addAfter(chunks.last, new Chunk(Block.copyOf(chunks.arena, chunk.block), chunk.floorId));
    }
    this.size = source.size;
  }

  private settle(): StreamId | undefined {
    if (this.chunk && this.at === this.chunk.block.end) {
      this.chunk = this.chunk.next;
      this.at = this.chunk?.block.start ?? 0;
    }
    return this.chunk && readId(this.bytes, this.at);
  }

  private split(chunk: Chunk): void {
    const { bytes, start, end } = chunk.block;
    const middle = start + (end - start) / 2;
    const upper = Block.copyOf(this.chunks.arena, { bytes, start: middle, end });
    this.chunks.addAfter(chunk, new Chunk(upper, readId(bytes, middle)));
    this.chunks.splice(chunk, middle, end - middle, 0);
  }
}
