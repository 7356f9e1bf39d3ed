import type { Entry } from '../keyspace/entry.ts';
import { MOST_PACKED_ITEMS } from '../memory/region.ts';
import { isShortOfHeap } from './heap-share.ts';

const FEW_ITEMS = 32;
const FEW_BYTES = 4096;
/** Once boxes have their share of the heap, a collection stays packed until it is so many times larger. */
const THRIFTY_SCALE = 64;

/**
 * Whether a packed collection, about to hold `count` items and `addedBytes` more, should move into a box.
 *
 * Redis unpacks one for a single long item, and OBJECT ENCODING says so here too. But a box has objects on
 * the heap, so while such a collection is still small it stays packed, whatever it is called.
 */
export function needsBox(entry: Entry, hasOutgrown: boolean, count: number, addedBytes: number): boolean {
  if (!hasOutgrown) return count > MOST_PACKED_ITEMS;
  const scale = isShortOfHeap(entry.db.keyspace) ? THRIFTY_SCALE : 1;
  return count > FEW_ITEMS * scale || entry.end - entry.start + addedBytes > FEW_BYTES * scale;
}
