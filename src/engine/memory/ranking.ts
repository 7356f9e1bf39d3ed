import { Slice } from '../../bytes/slice.ts';
import type { Random } from './random.ts';

export type RankVisitor = (member: Slice, score: number) => void;

/** As the score in `countBefore`, this leaves the comparison to the members alone. */
export const ANY_SCORE = NaN;

/** Members in order of score and then of their bytes: the storage of sorted sets. Ranks start at 0. */
export interface Ranking {
  readonly size: number;
  scoreOf(member: Slice): number | undefined;
  /** Adds a member, or moves it. */
  set(member: Slice, score: number): void;
  delete(member: Slice): boolean;
  deleteRange(from: number, count: number): void;
  /** How many sort before this position, with those that tie with it if `orEqual`. No member means any. */
  countBefore(score: number, member: Slice | undefined, orEqual: boolean): number;
  /** Visits the ranks from `from` to `from + count - 1`, in either direction. */
  forRange(from: number, count: number, isReversed: boolean, visit: RankVisitor): void;
  /** Visits about `count` members, and returns the cursor to go on from, which is 0 at the end. */
  scan(cursor: number, count: number, visit: RankVisitor): number;
  /** Visits one member, each as likely as any other. There must be one. */
  pick(random: Random, visit: RankVisitor): void;
}

const scoreBytes = Slice.of(Buffer.alloc(8));

/** A score as the eight-byte value of a pair, valid until the next call. */
export function packScore(score: number): Slice {
  scoreBytes.bytes.writeDoubleLE(score, 0);
  return scoreBytes;
}

export function unpackScore(bytes: Buffer, at: number): number {
  return bytes.readDoubleLE(at);
}
