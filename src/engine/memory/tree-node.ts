import type { Arena, Ref } from './arena.ts';

export const NODE_CAPACITY = 64;

/**
 * A node of an ordered tree. In a leaf each item is a member; in a branch it is the lowest member of a child.
 *
 *   | scores: 64 × 8 | members' refs: 64 × 4 |
 *
 * Its items need not start at the first place, so taking the lowest, as a queue does, moves nothing.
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
  private scores: number;
  private members: number;
  /** The unused places before its first item. */
  private lead = 0;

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

  membersBetween(start: number, end: number): Ref[] {
    const refs: Ref[] = [];
    for (let index = start; index < end; index++) refs.push(this.memberAt(index));
    return refs;
  }

  weight(): number {
    return this.isLeaf ? this.count : this.weights.reduce((sum, weight) => sum + weight, 0);
  }

  /** The members under the children before this one, counted from the nearer end of a branch of this weight. */
  weightBefore(index: number, weight: number): number {
    const { weights, count } = this;
    let sum = 0;
    if (index * 2 <= count) {
      for (let child = 0; child < index; child++) sum += weights[child];
      return sum;
    }
    for (let child = index; child < count; child++) sum += weights[child];
    return weight - sum;
  }

  insert(index: number, score: number, member: Ref): void {
    if (index === 0 && this.lead === 0 && this.count > 0) this.slide(NODE_CAPACITY - this.count);
    if (this.lead > 0 && (index * 2 < this.count || this.lead + this.count === NODE_CAPACITY)) {
      this.move(0, index, -1);
      this.advance(-1);
    } else this.move(index, this.count, 1);
    this.count++;
    this.put(index, score, member);
  }

  insertChild(index: number, child: TreeNode): void {
    this.insert(index, child.scoreAt(0), child.memberAt(0));
    this.children.splice(index, 0, child);
    this.weights.splice(index, 0, child.weight());
  }

  remove(index: number, count: number): void {
    if (index === 0) this.advance(count);
    else this.move(index + count, this.count, -count);
    this.count -= count;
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
    // Not `-lead`: one negative zero would make V8 box the offsets of every node.
    target.slide(0 - target.lead);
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

  private slide(places: number): void {
    this.move(0, this.count, places);
    this.advance(places);
  }

  private advance(places: number): void {
    this.lead += places;
    this.scores += places;
    this.members += places;
  }

  /** Moves the items from `start` up to `end` by so many places. */
  private move(start: number, end: number, places: number): void {
    const { scores, members } = this;
    if (start === end) return;
    this.doubles.copyWithin(scores + start + places, scores + start, scores + end);
    this.words.copyWithin(members + start + places, members + start, members + end);
  }
}

export const NODE_BYTES = NODE_CAPACITY * 12;
const NO_CHILDREN: TreeNode[] = [];
const NO_WEIGHTS: number[] = [];
