/**
 * Sorting by number, off the heap. Items are indexes into an array of weights, compared in line, because
 * `Array.sort` spends most of its time calling the comparison.
 */
import { Buffer } from 'node:buffer';

/** Orders two items of equal weight: negative when the first comes first. */
export type TieBreak = (left: number, right: number) => number;

/** Runs this short are sorted by insertion. */
const SHORT_RUN = 8;
/** So many are gathered between sorts even for a small limit, to spread the cost of each. */
const LEAST_BATCH = 32;
const NO_ITEMS = new Int32Array(0);

/** With any content. A short array comes from Node's pool, in a third of the time that one of its own takes. */
export function roomForItems(count: number): Int32Array {
  const { buffer, byteOffset } = Buffer.allocUnsafe(count * 4);
  return new Int32Array(buffer, byteOffset, count);
}

export function roomForWeights(count: number): Float64Array {
  const { buffer, byteOffset } = Buffer.allocUnsafe(count * 8);
  return new Float64Array(buffer, byteOffset, count);
}

function precedes(
  left: number,
  right: number,
  weights: Float64Array,
  breakTie: TieBreak | undefined,
): boolean {
  const leftWeight = weights[left];
  const rightWeight = weights[right];
  return leftWeight === rightWeight
    ? breakTie !== undefined && breakTie(left, right) < 0
    : leftWeight < rightWeight;
}

/** A stable merge sort of a range of `target`. `spare` starts with the same items, and is left in any order. */
function sortRange(
  target: Int32Array,
  spare: Int32Array,
  from: number,
  to: number,
  weights: Float64Array,
  breakTie: TieBreak | undefined,
): void {
  if (to - from <= SHORT_RUN) {
    for (let next = from + 1; next < to; next++) {
      const item = target[next];
      let at = next;
      for (; at > from && precedes(item, target[at - 1], weights, breakTie); at--)
        target[at] = target[at - 1];
      target[at] = item;
    }
    return;
  }
  const middle = (from + to) >>> 1;
  sortRange(spare, target, from, middle, weights, breakTie);
  sortRange(spare, target, middle, to, weights, breakTie);
  let left = from;
  let right = middle;
  let at = from;
  while (left < middle && right < to) {
    const leftItem = spare[left];
    const rightItem = spare[right];
    // Arithmetic in place of a branch, which the processor would guess wrong half the time.
    let takesRight = Number(weights[rightItem] < weights[leftItem]);
    if (weights[rightItem] === weights[leftItem])
      takesRight = Number(precedes(rightItem, leftItem, weights, breakTie));
    target[at++] = leftItem ^ ((leftItem ^ rightItem) & (0 - takesRight));
    right += takesRight;
    left += 1 - takesRight;
  }
  while (left < middle) target[at++] = spare[left++];
  while (right < to) target[at++] = spare[right++];
}

/**
 * The indexes of the `limit` lowest weights in order, with ties that are not broken left as they came. When the
 * limit is small, most items are dropped after one comparison.
 */
export function lightestFirst(weights: Float64Array, limit: number, breakTie?: TieBreak): Int32Array {
  if (limit === 0 || weights.length === 0) return NO_ITEMS;
  const room = limit * 4 < weights.length ? limit + Math.max(limit, LEAST_BATCH) : weights.length;
  const kept = roomForItems(room);
  const spare = roomForItems(room);
  let count = 0;
  let cutoff = -1;
  for (let item = 0; item < weights.length; item++) {
    if (count === room) {
      sortStart(kept, spare, count, weights, breakTie);
      count = limit;
      cutoff = kept[limit - 1];
    }
    if (cutoff < 0 || precedes(item, cutoff, weights, breakTie)) kept[count++] = item;
  }
  sortStart(kept, spare, count, weights, breakTie);
  return kept.subarray(0, Math.min(count, limit));
}

function sortStart(
  items: Int32Array,
  spare: Int32Array,
  count: number,
  weights: Float64Array,
  breakTie: TieBreak | undefined,
): void {
  spare.set(items);
  sortRange(items, spare, 0, count, weights, breakTie);
}

/** The items that an order names, from one of its places on. */
export function itemsAt<Item>(items: readonly Item[], order: Int32Array, from = 0): Item[] {
  const chosen: Item[] = [];
  for (let place = from; place < order.length; place++) chosen.push(items[order[place]]);
  return chosen;
}
