import type { Slice } from '../../bytes/slice.ts';
import type { Arena, Ref } from './arena.ts';
import type { HashTable } from './hash-table.ts';
import { OrderedTree } from './ordered-tree.ts';
import { PairTable } from './pair-table.ts';
import type { Random } from './random.ts';
import type { Ranking, RankVisitor } from './ranking.ts';
import { filled, type Box } from './region.ts';
import { addScore, forEachInOrder, scoreIn, setScoreIn } from './score-table.ts';
import type { TreeNode } from './tree-node.ts';

/** A large sorted set: a table gives a member's score, and a tree over its records gives the order. */
export class RankingTree implements Ranking, Box {
  readonly table: HashTable;
  private readonly pairs: PairTable;
  private readonly tree: OrderedTree;
  private readonly random: Random;
  private popsUntilWarming = 0;

  constructor(arena: Arena, random: Random, pairs = new PairTable(arena, random)) {
    this.pairs = pairs;
    this.table = pairs.table;
    this.tree = new OrderedTree(pairs.table);
    this.random = random;
  }

  static copyOf(arena: Arena, random: Random, source: Ranking): RankingTree {
    return filled(new RankingTree(arena, random), (copy) => {
      copy.table.expect(source.size + 1);
      source.forRange(0, source.size, false, (member, score) => copy.add(member, score, copy.size));
    });
  }

  /** Takes over a table of members and packed scores, and puts them in order. If that fails, the table is freed. */
  static over(pairs: PairTable, random: Random): RankingTree {
    const { table } = pairs;
    return filled(new RankingTree(table.arena, random, pairs), (ranking) => {
      let rank = 0;
      forEachInOrder(table, (ref, score) => ranking.tree.insertAt(rank++, score, ref));
    });
  }

  get size(): number {
    return this.pairs.size;
  }

  get byteSize(): number {
    return this.pairs.byteSize + this.tree.byteSize;
  }

  scoreOf(member: Slice): number | undefined {
    const { table } = this;
    const ref = table.find(member, table.hash(member));
    return ref === 0 ? undefined : scoreIn(table, ref);
  }

  set(member: Slice, score: number): void {
    const { table, tree } = this;
    const ref = table.find(member, table.hash(member));
    const rank = tree.countBefore(score, member, false);
    if (ref === 0) return this.add(member, score, rank);
    const oldRank = this.rankOf(member, ref);
    // Insert before removing, so that a failed allocation loses nothing.
    tree.insertAt(rank, score, ref);
    tree.removeRange(rank <= oldRank ? oldRank + 1 : oldRank, 1);
    setScoreIn(table, ref, score);
  }

  /** Quick for members that come in order, or in reverse, as a file's do. Returns false if it is there already. */
  addNew(member: Slice, score: number): boolean {
    const { table, tree, size } = this;
    if (table.find(member, table.hash(member)) !== 0) return false;
    if (size > 0 && this.orderAt(size - 1, member, score) < 0) this.add(member, score, size);
    else if (size === 0 || this.orderAt(0, member, score) > 0) this.add(member, score, 0);
    else this.add(member, score, tree.countBefore(score, member, false));
    return true;
  }

  delete(member: Slice): boolean {
    const { table } = this;
    const hash = table.hash(member);
    const ref = table.find(member, hash);
    if (ref === 0) return false;
    this.tree.removeRange(this.rankOf(member, ref), 1);
    table.remove(hash, ref);
    return true;
  }

  deleteRange(from: number, count: number): void {
    const { table, tree } = this;
    for (let rank = from; rank < from + count;) {
      const leaf = tree.seek(rank);
      const { offset } = tree;
      const end = Math.min(leaf.count, offset + from + count - rank);
      this.warm(leaf, offset, end);
      for (let index = offset; index < end; index++) {
        const ref = leaf.memberAt(index);
        table.remove(table.hash(table.nameOf(ref)), ref);
      }
      rank += end - offset;
    }
    tree.removeRange(from, count);
    if (count === 1 && --this.popsUntilWarming <= 0 && table.isWorthWarming) this.warmEnd(from === 0);
  }

  countBefore(score: number, member: Slice | undefined, orEqual: boolean): number {
    return this.tree.countBefore(score, member, orEqual);
  }

  forRange(from: number, count: number, isReversed: boolean, visit: RankVisitor): void {
    const { table, tree } = this;
    for (let done = 0; done < count;) {
      const leaf = tree.seek(isReversed ? from + count - 1 - done : from + done);
      const { offset } = tree;
      const taken = Math.min(count - done, isReversed ? offset + 1 : leaf.count - offset);
      const lowest = isReversed ? offset + 1 - taken : offset;
      if (taken > 2 && table.isWorthWarming) table.warmRecords(leaf.membersBetween(lowest, lowest + taken));
      for (let step = 0; step < taken; step++) {
        const index = isReversed ? offset - step : offset + step;
        visit(table.nameOf(leaf.memberAt(index)), leaf.scoreAt(index));
      }
      done += taken;
    }
  }

  scan(cursor: number, count: number, visit: RankVisitor): number {
    const { table } = this;
    const found: Ref[] = [];
    const next = table.scan(cursor, count, found);
    for (const ref of found) visit(table.nameOf(ref), scoreIn(table, ref));
    return next;
  }

  pick(random: Random, visit: RankVisitor): void {
    const { table } = this;
    const ref = table.pick(random);
    visit(table.nameOf(ref), scoreIn(table, ref));
  }

  clone(): RankingTree {
    return RankingTree.copyOf(this.table.arena, this.random, this);
  }

  compact(cursor: number): number {
    const { table } = this;
    return table.compact(cursor, (ref, old) => {
      if (ref !== old) this.tree.repoint(this.rankOf(table.nameOf(ref), ref), ref);
    });
  }

  releaseSome(): boolean {
    return this.tree.releaseSome() && this.pairs.releaseSome();
  }

  /** Whoever takes from an end will be back for the next members, so they are fetched together. */
  private warmEnd(isLowest: boolean): void {
    const leaf = this.tree.seek(isLowest ? 0 : this.size - 1);
    this.warm(leaf, 0, leaf.count);
    this.popsUntilWarming = leaf.count;
  }

  /** For members that are about to be removed. */
  private warm(leaf: TreeNode, start: number, end: number): void {
    const { table } = this;
    if (end - start < 2 || !table.isWorthWarming) return;
    const refs = leaf.membersBetween(start, end);
    table.warmRecords(refs);
    table.warm(
      refs.map((ref) => table.nameOf(ref)),
      0,
      refs.length,
    );
  }

  /** Negative if the member at this rank sorts first. */
  private orderAt(rank: number, member: Slice, score: number): number {
    const { table, tree } = this;
    const leaf = tree.seek(rank);
    const stored = leaf.scoreAt(tree.offset);
    if (stored !== score) return stored < score ? -1 : 1;
    return table.nameOf(leaf.memberAt(tree.offset)).compare(member);
  }

  private rankOf(member: Slice, ref: Ref): number {
    return this.tree.countBefore(scoreIn(this.table, ref), member, false);
  }

  private add(member: Slice, score: number, rank: number): void {
    const { table } = this;
    const ref = addScore(table, member, score);
    try {
      this.tree.insertAt(rank, score, ref);
    } catch (error) {
      table.remove(table.hash(member), ref);
      throw error;
    }
  }
}
