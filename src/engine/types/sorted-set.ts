import type { Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import { TYPE_NAMES } from '../keyspace/record.ts';
import type { Value } from '../keyspace/value.ts';
import { PackedRanking } from '../memory/packed-ranking.ts';
import type { PairTable } from '../memory/pair-table.ts';
import { RankingTree } from '../memory/ranking-tree.ts';
import type { Ranking } from '../memory/ranking.ts';
import { COUNT_SIZE } from '../memory/region.ts';
import { forEachInOrder } from '../memory/score-table.ts';
import { needsBox } from './packing.ts';

const ENCODINGS = ['listpack', 'skiplist'];
const SKIPLIST = 1;

export class SortedSetValue implements Value {
  static readonly code = TYPE_NAMES.indexOf('zset');
  static readonly emptyLength = COUNT_SIZE;
  readonly entry: Entry;
  private ranking: Ranking;

  constructor(entry: Entry) {
    this.entry = entry;
    this.ranking = (entry.box as RankingTree | undefined) ?? new PackedRanking(entry);
  }

  get size(): number {
    return this.ranking.size;
  }

  get members(): Omit<Ranking, 'set'> {
    return this.ranking;
  }

  /** Adds a member, or moves it. */
  set(member: Slice, score: number): void {
    if (this.ranking instanceof PackedRanking) this.makeRoom(member);
    // A listpack keeps whole scores as integers, which have no negative zero.
    this.ranking.set(member, this.entry.encoding === SKIPLIST ? score : score + 0);
  }

  /** Returns whether the member is new. A negative zero lasts, unless `settle` finds a listpack. */
  load(member: Slice, score: number): boolean {
    if (this.ranking instanceof RankingTree) return this.ranking.addNew(member, score);
    const { size } = this;
    this.makeRoom(member);
    this.ranking.set(member, score);
    return this.size > size;
  }

  /** Fills an empty set as `load` would, from a table of members and packed scores, which it takes over. */
  adopt(scores: PairTable): void {
    const { entry } = this;
    const { boxes, random, settings } = entry.db.keyspace;
    const { table, size } = scores;
    let byteCount = 0;
    this.expect(size);
    if (!needsBox(entry, entry.encoding === SKIPLIST, size, 0)) {
      scores.forEach((member, score) => {
        if (member.length > settings['zset-max-listpack-value']) entry.encoding = SKIPLIST;
        byteCount += member.length + score.length;
      });
    }
    if (needsBox(entry, entry.encoding === SKIPLIST, size, byteCount))
      return this.box(RankingTree.over(scores, random));
    try {
      const packed = new PackedRanking(entry);
      forEachInOrder(table, (ref, score) => packed.append(table.nameOf(ref), score));
    } finally {
      boxes.discard(scores);
    }
  }

  /** Readies what `load` or `adopt` built for being stored. */
  settle(): void {
    if (this.entry.encoding === SKIPLIST) return;
    const negativeZeros: Slice[] = [];
    this.ranking.forRange(0, this.size, false, (member, score) => {
      if (Object.is(score, -0)) negativeZeros.push(member.clone());
    });
    for (const member of negativeZeros) this.ranking.set(member, 0);
  }

  /** Redis chooses an encoding by how many members are being added at once, before it sees which are new. */
  expect(count: number): void {
    if (count > this.entry.db.keyspace.settings['zset-max-listpack-entries']) this.entry.encoding = SKIPLIST;
  }

  isSpent(): boolean {
    return this.size === 0;
  }

  encodingName(): string {
    return ENCODINGS[this.entry.encoding];
  }

  private makeRoom(member: Slice): void {
    const { entry, ranking } = this;
    const { settings, arena, random } = entry.db.keyspace;
    const isAtLimit =
      member.length > settings['zset-max-listpack-value'] ||
      ranking.size >= settings['zset-max-listpack-entries'];
    if (isAtLimit && ranking.scoreOf(member) === undefined) entry.encoding = SKIPLIST;
    if (!needsBox(entry, entry.encoding === SKIPLIST, ranking.size + 1, member.length)) return;
    this.box(RankingTree.copyOf(arena, random, ranking));
  }

  private box(tree: RankingTree): void {
    this.entry.setBox(tree);
    this.ranking = tree;
  }
}
