import type { Slice } from '../../bytes/slice.ts';
import type { Random } from './random.ts';

export type PairVisitor = (name: Slice, value: Slice) => void;

/** Values by name: the storage of hashes, and of sets, whose values are empty. */
export interface Pairs {
  readonly size: number;
  get(name: Slice): Slice | undefined;
  /** Returns whether the name is new. */
  set(name: Slice, value: Slice): boolean;
  delete(name: Slice): boolean;
  forEach(visit: PairVisitor): void;
  /** Visits about `count` pairs, and returns the cursor to go on from, which is 0 at the end. */
  scan(cursor: number, count: number, visit: PairVisitor): number;
  /** Visits one pair, each as likely as any other. There must be one. */
  pick(random: Random, visit: PairVisitor): void;
}
