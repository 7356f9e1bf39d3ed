import type { Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import type { HashTable } from '../memory/hash-table.ts';
import type { PairTable } from '../memory/pair-table.ts';
import type { RankingTree } from '../memory/ranking-tree.ts';
import type { HashValue } from './hash.ts';
import type { SetValue } from './set.ts';
import type { SortedSetValue } from './sorted-set.ts';

/** The table of a hash, a set or a sorted set, if it is large. */
export function tableOf(entry: Entry): HashTable | undefined {
  return (entry.box as PairTable | RankingTree | undefined)?.table;
}

/** Before `names[from]`, `names[from + step]`… are looked up one by one. See `HashTable.warm`. */
export function warmMembers(
  value: HashValue | SetValue | SortedSetValue | undefined,
  names: readonly Slice[],
  from: number,
  step = 1,
): void {
  if (value && names.length - from > step) tableOf(value.entry)?.warm(names, from, names.length, step);
}
