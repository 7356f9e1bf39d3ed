import type { Slice } from '../../bytes/slice.ts';

/** Returning true stops the walk. */
export type ItemVisitor = (item: Slice) => boolean | void;

/** Items in a row: the storage of lists. Indexes start at 0 and must be in range. */
export interface Sequence {
  readonly size: number;
  /** The bytes of its items, with their framing. */
  readonly itemBytes: number;
  at(index: number): Slice;
  /** The new item gets this index, which may be `size`. */
  insert(index: number, item: Slice): void;
  replace(index: number, item: Slice): void;
  removeRange(from: number, count: number): void;
  /** Removes up to `limit` copies of an item, and returns how many. */
  removeCopies(item: Slice, limit: number, isFromTail: boolean): number;
  /** Visits `count` items from `from` toward the tail, or toward the head. Returns whether it was stopped. */
  walk(from: number, count: number, isBackward: boolean, visit: ItemVisitor): boolean;
}
