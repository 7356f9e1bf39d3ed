/** Large hashes, sets and sorted sets. Their members may be stored in any order, so one can be saved early alone. */
import { EMPTY_SLICE, type Slice } from '../../../bytes/slice.ts';
import { Arena } from '../../memory/arena.ts';
import { PairTable } from '../../memory/pair-table.ts';
import type { Random } from '../../memory/random.ts';
import type { RankingTree } from '../../memory/ranking-tree.ts';
import { LargeValue, type LargeValueContext } from './large-value.ts';
import { harmless } from './stand-in.ts';

const ITEMS_PER_PIECE = 32;

/** The members that the walk is to pass over. They are kept off the heap, and are all freed with this object. */
class Passed {
  private names: PairTable | undefined = undefined;
  private readonly random: Random;

  constructor(random: Random) {
    this.random = random;
  }

  has(name: Slice): boolean {
    return this.names?.get(name) !== undefined;
  }

  /** Returns whether the name is new. */
  add(name: Slice): boolean {
    return (this.names ??= new PairTable(new Arena(), this.random)).set(name, EMPTY_SLICE);
  }
}

/** A hash or a set, walked in the order of its table. */
export class LargePairs extends LargeValue<PairTable> {
  private readonly hasValues: boolean;
  private readonly passed: Passed;
  private cursor = 0;

  constructor(context: LargeValueContext) {
    super(context);
    this.hasValues = context.entry.typeName === 'hash';
    this.passed = new Passed(context.entry.db.keyspace.random);
    this.spool.out.count((this.left = this.structure.size));
    const preserve = (name: Slice): void => this.preserve(name);
    this.hold({
      set: preserve,
      delete: preserve,
      get: harmless,
      forEach: harmless,
      scan: harmless,
      pick: harmless,
    });
  }

  protected writePiece(): void {
    this.cursor = this.structure.scan(this.cursor, ITEMS_PER_PIECE, (name, value) => {
      if (!this.passed.has(name)) this.write(name, value);
    });
    if (this.cursor === 0 && this.left > 0) throw lostTrack();
  }

  private preserve(name: Slice): void {
    if (this.structure.table.hash(name) >>> 0 < this.cursor || !this.passed.add(name)) return;
    const value = this.structure.get(name);
    if (value) this.write(name, value);
  }

  private write(name: Slice, value: Slice): void {
    this.spool.out.string(name);
    if (this.hasValues) this.spool.out.string(value);
    this.left--;
  }
}

/** A sorted set, walked in the order of its scores. */
export class LargeRanking extends LargeValue<RankingTree> {
  private readonly passed: Passed;
  /** The position that the walk has reached. */
  private lastMember: Slice | undefined = undefined;
  private lastScore = -Infinity;

  constructor(context: LargeValueContext) {
    super(context);
    this.passed = new Passed(context.entry.db.keyspace.random);
    this.spool.out.count((this.left = this.structure.size));
    const preserve = (member: Slice): void => this.preserve(member);
    this.hold({
      set: preserve,
      delete: preserve,
      deleteRange: (from, count) => this.structure.forRange(from, count, false, preserve),
      scoreOf: harmless,
      countBefore: harmless,
      forRange: harmless,
      scan: harmless,
      pick: harmless,
    });
  }

  protected writePiece(): void {
    const { structure } = this;
    const from = this.lastMember ? structure.countBefore(this.lastScore, this.lastMember, true) : 0;
    if (from === structure.size) throw lostTrack();
    structure.forRange(from, Math.min(ITEMS_PER_PIECE, structure.size - from), false, (member, score) => {
      if (!this.passed.has(member)) this.write(member, score);
      this.lastMember = member;
      this.lastScore = score;
    });
    this.lastMember = this.lastMember!.clone();
  }

  /** A member that the walk has written is noted too, since a new score can put it ahead again. */
  private preserve(member: Slice): void {
    const score = this.passed.add(member) ? this.structure.scoreOf(member) : undefined;
    if (score === undefined || score < this.lastScore) return;
    if (score > this.lastScore || !this.lastMember || member.compare(this.lastMember) > 0) {
      this.write(member, score);
    }
  }

  private write(member: Slice, score: number): void {
    this.spool.out.string(member);
    this.spool.out.double(score);
    this.spool.cutIfFull();
    this.left--;
  }
}

function lostTrack(): Error {
  return new Error('A collection lost members while it was being saved');
}
