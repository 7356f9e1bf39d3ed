/**
 * Stored data can be far larger than the JavaScript heap, and an item takes many times its size there. So a
 * command holds only so many items at once.
 */
import { collectGarbage, heapCapacityBytes, heapUsedBytes } from '../../heap.ts';

/** With its slices, its weight and its places in arrays. */
const HEAP_BYTES_PER_ITEM = 200;
const SAFE_HEAP_SHARE = 0.75;

/** So many items take a sixteenth of the heap, which any host can spare. */
export const MOST_GATHERED: number = Math.min(
  2 ** 22,
  Math.floor(heapCapacityBytes() / 16 / HEAP_BYTES_PER_ITEM),
);

/** For work that must hold all of its items: too many are an error, and not the end of the process. */
export function checkItemCount(count: number): void {
  if (count <= MOST_GATHERED) return;
  const mostUsedBytes = heapCapacityBytes() * SAFE_HEAP_SHARE - count * HEAP_BYTES_PER_ITEM;
  if (mostUsedBytes > 0 && heapUsedBytes() > mostUsedBytes) collectGarbage('all');
  if (heapUsedBytes() > mostUsedBytes) throw new RangeError('it would not fit in the JavaScript heap');
}

/** Answers with items whose number is known only once they are found. If they are too many to hold, it searches twice. */
export function replyWithFound<Item>(
  search: (visit: (item: Item) => void) => void,
  announce: (count: number) => void,
  write: (item: Item) => void,
): void {
  const held: Item[] = [];
  let count = 0;
  search((item) => {
    if (++count <= MOST_GATHERED) held.push(item);
  });
  announce(count);
  if (count > held.length) search(write);
  else for (const item of held) write(item);
}
