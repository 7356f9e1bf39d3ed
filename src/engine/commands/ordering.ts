/**
 * Sorting for SORT and GEOSEARCH. Items are indexes into an array of weights, compared in line, because
 * `Array.sort` spends most of its time calling the comparison.
 */

/** Orders two items of equal weight: negative when the first comes first. */
export type TieBreak = (left: number, right: number) => number;

/** Runs this short are sorted by insertion. */
const SHORT_RUN = 8;
/** So many are gathered between sorts even for a small limit, to spread the cost of each. */
const LEAST_BATCH = 32;

function precedes(
  left: number,
  right: number,
  weights: readonly number[],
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
  target: number[],
  spare: number[],
  from: number,
  to: number,
  weights: readonly number[],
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
export function lightestFirst(weights: readonly number[], limit: number, breakTie?: TieBreak): number[] {
  const kept: number[] = [];
  if (limit === 0) return kept;
  const trim = (): void => {
    sortRange(kept, kept.slice(), 0, kept.length, weights, breakTie);
    if (kept.length > limit) kept.length = limit;
  };
  const room = limit * 4 < weights.length ? limit + Math.max(limit, LEAST_BATCH) : Infinity;
  let cutoff = -1;
  for (let item = 0; item < weights.length; item++) {
    if (cutoff >= 0 && !precedes(item, cutoff, weights, breakTie)) continue;
    if (kept.push(item) < room) continue;
    trim();
    cutoff = kept[limit - 1];
  }
  trim();
  return kept;
}
