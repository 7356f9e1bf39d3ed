import type { Slice } from '../../bytes/slice.ts';
import type { HashTable } from '../memory/hash-table.ts';
import type { PairTable } from '../memory/pair-table.ts';
import type { RankingTree } from '../memory/ranking-tree.ts';
import type { HashValue } from './hash.ts';
import type { SetValue } from './set.ts';
import type { SortedSetValue } from './sorted-set.ts';

type Collection = HashValue | SetValue | SortedSetValue;

/** The table of a large collection. */
export function tableOf(value: Collection | undefined): HashTable | undefined {
  return (value?.entry.box as PairTable | RankingTree | undefined)?.table;
}

/** Before `names[from]`, `names[from + step]`… are looked up one by one. See `HashTable.warm`. */
export function warmMembers(
  value: Collection | undefined,
  names: readonly Slice[],
  from: number,
  step = 1,
): void {
  if (names.length - from > step) tableOf(value)?.warm(names, from, names.length, step);
}
