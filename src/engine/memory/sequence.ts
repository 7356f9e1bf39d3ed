import type { Slice } from '../../bytes/slice.ts';

/** It is also told how many items the walk has passed. Returning true stops the walk. */
export type ItemVisitor = (item: Slice, passed: number) => boolean | void;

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
  /**
   * Visits `count` items from `from` toward the tail, or toward the head, or just those of them that equal `only`.
   * Returns whether it was stopped.
   */
  walk(from: number, count: number, isBackward: boolean, visit: ItemVisitor, only?: Slice): boolean;
}
