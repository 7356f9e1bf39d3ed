import { copyBytes, Slice } from '../../bytes/slice.ts';
import { OutOfMemoryError, type Arena, type Ref } from './arena.ts';

/** Stored bytes that can change in length, which is all that a packed collection needs. */
export interface Region {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  /**
   * Replaces `removed` bytes at offset `at` with `inserted` unset ones. The region may move, so this returns
   * where that offset now is. Shrinking never fails.
   */
  splice(at: number, removed: number, inserted: number): number;
}

/** What a collection turns into when it outgrows one allocation. */
export interface Box {
  /** The bytes that it holds in the arena. */
  readonly byteSize: number;
  clone(): Box;
  /** Frees a bounded part of it, and returns true when nothing is left. */
  releaseSome(): boolean;
  /**
   * Moves a bounded part of it out of pages that are being drained. It starts from cursor 0, may be changed
   * between steps, and returns the cursor to go on from, which is 0 at the end.
   */
  compact(cursor: number): number;
}

/** An allocation fit for `size` bytes: `ref` itself if that will do, or else a new one. */
export function refit(arena: Arena, ref: Ref, size: number): Ref {
  if (arena.suits(ref, size)) return ref;
  try {
    return arena.allocate(size);
  } catch (error) {
    if (error instanceof OutOfMemoryError && size <= arena.sizeOf(ref)) return ref;
    throw error;
  }
}

/** A block as it was, for a snapshot to read later. Its bytes are copied only if it changes first. */
export class Hold {
  private copy: Slice | undefined = undefined;
  private isLost = false;
  private readonly block: Block;

  /** A block has one lasting hold at a time. Any other must be read before the block next changes. */
  constructor(block: Block, isLasting: boolean) {
    this.block = block;
    if (isLasting) block.hold = this;
  }

  /** If there is no memory for a copy, it is the reader that fails, and not the change. */
  keep(): void {
    try {
      this.copy = this.take().clone();
    } catch {
      this.isLost = true;
    }
  }

  /** Ends the hold. The bytes are good until the block next changes. */
  take(): Slice {
    const { block } = this;
    if (this.isLost) throw new OutOfMemoryError('The system refused memory');
    if (block.hold === this) block.hold = undefined;
    return this.copy ?? new Slice(block.bytes, block.start, block.end);
  }
}

/** Up to this many bytes, a loop moves them faster than a call does. */
const FEW_BYTES = 16;

/** Moves a range to an offset in the same bytes, which it may overlap. */
function slide(bytes: Buffer, start: number, end: number, to: number): void {
  if (to === start) return;
  if (end - start > FEW_BYTES) bytes.copyWithin(to, start, end);
  else if (to < start) for (let at = start; at < end; at++) bytes[at - start + to] = bytes[at];
  else for (let at = end - 1; at >= start; at--) bytes[at - start + to] = bytes[at];
}

/**
 * A region that has an allocation to itself. It may lie anywhere in that, so a splice moves only the shorter
 * side, and a change at either end moves next to nothing.
 */
export class Block implements Region {
  bytes: Buffer;
  start: number;
  end: number;
  hold: Hold | undefined = undefined;
  private ref: Ref;
  private readonly arena: Arena;

  constructor(arena: Arena, length: number) {
    this.arena = arena;
    this.ref = arena.allocate(length);
    const page = arena.pageOf(this.ref);
    this.bytes = page.bytes;
    this.start = page.offsetOf(this.ref);
    this.end = this.start + length;
  }

  static copyOf(arena: Arena, { bytes, start, end }: Omit<Region, 'splice'>): Block {
    const block = new Block(arena, end - start);
    copyBytes(bytes, start, end, block.bytes, block.start);
    return block;
  }

  get byteSize(): number {
    return this.arena.sizeOf(this.ref);
  }

  /** For whoever writes to its bytes without a `splice`. */
  beforeChange(): void {
    this.hold?.keep();
  }

  splice(at: number, removed: number, inserted: number): number {
    this.beforeChange();
    const { arena, bytes, start, end } = this;
    const length = end - start - removed + inserted;
    const ref = refit(arena, this.ref, length);
    const page = arena.pageOf(ref);
    const lowestStart = page.offsetOf(ref);
    const highestStart = lowestStart + page.slotSize - length;
    const isNearStart = at - start < end - at - removed;
    let to = isNearStart ? end - length : start;
    // The spare room goes to the side that has just changed.
    if (ref !== this.ref || to < lowestStart || to > highestStart)
      to = isNearStart ? highestStart : lowestStart;
    const gap = to + at - start;
    if (ref === this.ref) {
      if (to < start) slide(bytes, start, at, to);
      slide(bytes, at + removed, end, gap + inserted);
      if (to > start) slide(bytes, start, at, to);
    } else {
      copyBytes(bytes, start, at, page.bytes, to);
      copyBytes(bytes, at + removed, end, page.bytes, gap + inserted);
      arena.free(this.ref);
      this.ref = ref;
      this.bytes = page.bytes;
    }
    this.start = to;
    this.end = to + length;
    return gap;
  }

  /** Moves out of a page that is being drained. */
  compact(): void {
    const { arena, ref: old } = this;
    if (!arena.shouldMove(old)) return;
    const length = this.end - this.start;
    const lead = this.start - arena.pageOf(old).offsetOf(old);
    this.ref = arena.duplicate(old);
    const page = arena.pageOf(this.ref);
    this.bytes = page.bytes;
    this.start = page.offsetOf(this.ref) + lead;
    this.end = this.start + length;
    arena.free(old);
  }

  free(): void {
    this.beforeChange();
    this.arena.free(this.ref);
  }
}

/** Fills a new box, and frees it again if that fails. */
export function filled<Kind extends Box>(box: Kind, fill: (box: Kind) => void): Kind {
  try {
    fill(box);
    return box;
  } catch (error) {
    while (!box.releaseSome());
    throw error;
  }
}

/** Every packed collection starts with the number of its items, in two bytes. */
export const COUNT_SIZE = 2;
export const MOST_PACKED_ITEMS = 0xfff0;

export function readCount({ bytes, start }: Region): number {
  return bytes[start] | (bytes[start + 1] << 8);
}

export function writeCount({ bytes, start }: Pick<Region, 'bytes' | 'start'>, count: number): void {
  bytes[start] = count;
  bytes[start + 1] = count >> 8;
}
