import type { Arena, Ref } from './arena.ts';

export const NODE_CAPACITY = 64;

/**
 * A node of an ordered tree. In a leaf each item is a member; in a branch it is the lowest member of a child.
 *
 *   | scores: 64 × 8 | members' refs: 64 × 4 |
 */
export class TreeNode {
  count = 0;
  /** Empty in a leaf. */
  readonly children: TreeNode[];
  /** The number of members under each child. */
  readonly weights: number[];
  readonly isLeaf: boolean;
  readonly ref: Ref;
  private readonly doubles: Float64Array;
  private readonly words: Int32Array;
  private readonly scores: number;
  private readonly members: number;

  constructor(arena: Arena, isLeaf: boolean) {
    this.children = isLeaf ? NO_CHILDREN : [];
    this.weights = isLeaf ? NO_WEIGHTS : [];
    this.isLeaf = isLeaf;
    this.ref = arena.allocate(NODE_BYTES);
    const page = arena.pageOf(this.ref);
    this.doubles = page.doubles;
    this.words = page.words;
    this.scores = page.offsetOf(this.ref) >> 3;
    this.members = (this.scores + NODE_CAPACITY) * 2;
  }

  scoreAt(index: number): number {
    return this.doubles[this.scores + index];
  }

  memberAt(index: number): Ref {
    return this.words[this.members + index];
  }

  weight(): number {
    return this.isLeaf ? this.count : this.weights.reduce((sum, weight) => sum + weight, 0);
  }

  insert(index: number, score: number, member: Ref): void {
    this.shift(index, index + 1);
    this.put(index, score, member);
  }

  insertChild(index: number, child: TreeNode): void {
    this.insert(index, child.scoreAt(0), child.memberAt(0));
    this.children.splice(index, 0, child);
    this.weights.splice(index, 0, child.weight());
  }

  remove(index: number, count: number): void {
    this.shift(index + count, index);
    if (this.isLeaf) return;
    this.children.splice(index, count);
    this.weights.splice(index, count);
  }

  /** Takes note that a child gained or lost members, which may have changed its lowest. */
  refresh(index: number, gained: number): void {
    const child = this.children[index];
    this.put(index, child.scoreAt(0), child.memberAt(0));
    this.weights[index] += gained;
  }

  /** Moves the items from `index` on to the end of another node. */
  moveTail(index: number, target: TreeNode): void {
    for (let from = index; from < this.count; from++) {
      target.put(target.count++, this.scoreAt(from), this.memberAt(from));
    }
    this.count = index;
    if (this.isLeaf) return;
    target.children.push(...this.children.splice(index));
    target.weights.push(...this.weights.splice(index));
  }

  put(index: number, score: number, member: Ref): void {
    this.doubles[this.scores + index] = score;
    this.words[this.members + index] = member;
  }

  private shift(from: number, to: number): void {
    const { scores, members, count } = this;
    if (from < count) {
      this.doubles.copyWithin(scores + to, scores + from, scores + count);
      this.words.copyWithin(members + to, members + from, members + count);
    }
    this.count += to - from;
  }
}

export const NODE_BYTES = NODE_CAPACITY * 12;
const NO_CHILDREN: TreeNode[] = [];
const NO_WEIGHTS: number[] = [];
