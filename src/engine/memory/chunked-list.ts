import type { Slice } from '../../bytes/slice.ts';
import { OutOfMemoryError, type Arena } from './arena.ts';
import { itemSize, PackedList } from './packed-list.ts';
import { Block, COUNT_SIZE, filled, Hold, writeCount, type Box, type Region } from './region.ts';
import type { ItemVisitor, Sequence } from './sequence.ts';

/** Small enough that finding an item in a chunk, and making room beside it, cost little. */
export const CHUNK_BYTES = 4096 - COUNT_SIZE;
const CHUNKS_PER_STEP = 1024;
const CHUNK_OBJECT_BYTES = 192;

class Chunk {
  readonly block: Block;
  readonly items: PackedList;
  previous: Chunk | undefined = undefined;
  next: Chunk | undefined = undefined;
  /** Its figures as they were last added to the list's totals. */
  size = 0;
  itemBytes = 0;
  byteSize = 0;

  constructor(block: Block) {
    this.block = block;
    this.items = new PackedList(block);
  }
}

/** A long list, as a chain of packed lists. No chunk is empty, and only a lone item makes one oversized. */
export class ChunkedList implements Sequence, Box {
  size = 0;
  itemBytes = 0;
  byteSize = 0;
  private readonly arena: Arena;
  private head: Chunk | undefined = undefined;
  private tail: Chunk | undefined = undefined;
  /** The index within the chunk that `seek` last returned. */
  private offset = 0;

  constructor(arena: Arena) {
    this.arena = arena;
  }

  static copyOf(arena: Arena, source: Sequence): ChunkedList {
    return filled(new ChunkedList(arena), (copy) => {
      source.walk(0, source.size, false, (item) => copy.insert(copy.size, item));
    });
  }

  at(index: number): Slice {
    return this.seek(index).items.at(this.offset);
  }

  insert(index: number, item: Slice): void {
    const isAtEnd = index === 0 || index === this.size;
    const chunk = this.size === 0 ? undefined : this.seek(index);
    if (chunk && (!isAtEnd || chunk.itemBytes + itemSize(item) <= CHUNK_BYTES)) {
      chunk.items.insert(this.offset, item);
      this.settle(chunk);
    } else {
      this.addChunk(index === 0 ? undefined : this.tail, (items) => items.insert(0, item));
    }
  }

  /** Adds a copy of a `PackedList`'s bytes at the tail. It must have items, and be no larger than a chunk. */
  appendChunk(packed: Omit<Region, 'splice'>): void {
    this.link(new Chunk(Block.copyOf(this.arena, packed)), this.tail);
  }

  replace(index: number, item: Slice): void {
    const chunk = this.seek(index);
    chunk.items.replace(this.offset, item);
    this.settle(chunk);
  }

  removeRange(from: number, count: number): void {
    let chunk = this.seek(from);
    for (let left = count, offset = this.offset; left > 0; offset = 0) {
      const taken = Math.min(left, chunk.size - offset);
      chunk.items.removeRange(offset, taken);
      this.settle(chunk);
      left -= taken;
      chunk = chunk.next!;
    }
  }

  removeCopies(item: Slice, limit: number, isFromTail: boolean): number {
    let removed = 0;
    for (let chunk = isFromTail ? this.tail : this.head; chunk && removed < limit;) {
      removed += chunk.items.removeCopies(item, limit - removed, isFromTail);
      this.settle(chunk);
      chunk = isFromTail ? chunk.previous : chunk.next;
    }
    return removed;
  }

  walk(from: number, count: number, isBackward: boolean, visit: ItemVisitor, only?: Slice): boolean {
    if (count === 0) return false;
    let chunk = this.seek(from);
    for (let left = count, offset = this.offset; ; offset = isBackward ? chunk.size - 1 : 0) {
      const taken = Math.min(left, isBackward ? offset + 1 : chunk.size - offset);
      if (chunk.items.walk(offset, taken, isBackward, visit, only, count - left)) return true;
      left -= taken;
      if (left === 0) return false;
      chunk = (isBackward ? chunk.previous : chunk.next)!;
    }
  }

  /** A lasting hold on each chunk, from the tail to the head. */
  holdChunks(): Hold[] {
    const holds: Hold[] = [];
    for (let chunk = this.tail; chunk; chunk = chunk.previous) holds.push(new Hold(chunk.block, true));
    return holds;
  }

  clone(): ChunkedList {
    return filled(new ChunkedList(this.arena), (copy) => {
      for (let chunk = this.head; chunk; chunk = chunk.next) copy.appendChunk(chunk.block);
    });
  }

  /** The cursor is an index. Items that come or go meanwhile can make it skip a chunk, which does no harm. */
  compact(cursor: number): number {
    let chunk = cursor < this.size ? this.seek(cursor) : undefined;
    let index = cursor;
    for (let left = CHUNKS_PER_STEP; left > 0 && chunk; left--, chunk = chunk.next) {
      chunk.block.compact();
      index += chunk.size;
    }
    return chunk ? index : 0;
  }

  releaseSome(): boolean {
    for (let left = CHUNKS_PER_STEP; left > 0 && this.head; left--) this.unlink(this.head);
    return this.head === undefined;
  }

  /** Finds an index from the nearer end. `size` itself is found at the end of the last chunk. */
  private seek(index: number): Chunk {
    let chunk: Chunk;
    let first: number;
    if (index * 2 < this.size) {
      for (chunk = this.head!, first = 0; index >= first + chunk.size; chunk = chunk.next!)
        first += chunk.size;
    } else {
      for (chunk = this.tail!, first = this.size - chunk.size; index < first; first -= chunk.size) {
        chunk = chunk.previous!;
      }
    }
    this.offset = index - first;
    return chunk;
  }

  /** Brings the totals up to date after a chunk changed, and drops or splits it if need be. */
  private settle(chunk: Chunk): void {
    const { size, itemBytes } = chunk.items;
    if (size === 0) return this.unlink(chunk);
    const hasGrown = itemBytes > chunk.itemBytes;
    this.account(chunk, size, itemBytes, chunk.block.byteSize);
    if (hasGrown && itemBytes > CHUNK_BYTES) this.split(chunk);
  }

  private split(chunk: Chunk): void {
    try {
      while (chunk.size > 1 && chunk.itemBytes > CHUNK_BYTES) {
        const added = this.addChunk(chunk, (items) => chunk.items.moveTail(chunk.size >> 1, items));
        this.settle(chunk);
        this.split(added);
      }
    } catch (error) {
      // The write itself has succeeded, and an oversized chunk is only slower.
      if (!(error instanceof OutOfMemoryError)) throw error;
    }
  }

  private account(chunk: Chunk, size: number, itemBytes: number, byteSize: number): void {
    this.size += size - chunk.size;
    this.itemBytes += itemBytes - chunk.itemBytes;
    this.byteSize += byteSize - chunk.byteSize;
    chunk.size = size;
    chunk.itemBytes = itemBytes;
    chunk.byteSize = byteSize;
  }

  private addChunk(previous: Chunk | undefined, fill: (items: PackedList) => void): Chunk {
    const chunk = new Chunk(new Block(this.arena, COUNT_SIZE));
    writeCount(chunk.block, 0);
    try {
      fill(chunk.items);
    } catch (error) {
      chunk.block.free();
      throw error;
    }
    this.link(chunk, previous);
    return chunk;
  }

  private link(chunk: Chunk, previous: Chunk | undefined): void {
    const next = previous ? previous.next : this.head;
    this.join(previous, chunk);
    this.join(chunk, next);
    this.arena.countObjects(CHUNK_OBJECT_BYTES);
    this.account(chunk, chunk.items.size, chunk.items.itemBytes, chunk.block.byteSize);
  }

  /** The chunk keeps its own links, so a walk can go on from it. */
  private unlink(chunk: Chunk): void {
    this.join(chunk.previous, chunk.next);
    this.account(chunk, 0, 0, 0);
    this.arena.countObjects(-CHUNK_OBJECT_BYTES);
    chunk.block.free();
  }

  private join(left: Chunk | undefined, right: Chunk | undefined): void {
    if (left) left.next = right;
    else this.head = right;
    if (right) right.previous = left;
    else this.tail = left;
  }
}
