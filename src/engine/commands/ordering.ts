/** So many are gathered between sorts even for a small limit, to spread the cost of each. */
const LEAST_BATCH = 32;

/**
 * The first `limit` items in order, with ties as they came. When those are few, most items are dropped after
 * one comparison. It may reorder `items`.
 */
export function firstInOrder<Item>(
  items: Item[],
  limit: number,
  compare: (left: Item, right: Item) => number,
): Item[] {
  if (limit === 0) return [];
  const room = limit + Math.max(limit, LEAST_BATCH);
  let kept = items;
  if (room * 2 < items.length) {
    kept = [];
    let cutoff: Item | undefined;
    for (const item of items) {
      if (cutoff !== undefined && compare(item, cutoff) >= 0) continue;
      if (kept.push(item) < room) continue;
      kept.sort(compare);
      kept.length = limit;
      cutoff = kept[limit - 1];
    }
  }
  kept.sort(compare);
  if (kept.length > limit) kept.length = limit;
  return kept;
}
