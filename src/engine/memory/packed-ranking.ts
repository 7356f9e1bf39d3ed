import type { Slice } from '../../bytes/slice.ts';
import { elementEnd, elementSize, readElement, writeElement } from './element.ts';
import { NOT_FOUND, PackedPairs } from './packed-pairs.ts';
import type { Random } from './random.ts';
import { packScore, unpackScore, type Ranking, type RankVisitor } from './ranking.ts';
import type { Region } from './region.ts';

/** A score's element: one byte of length and eight of value. */
const SCORE_SIZE = 9;

const views = new WeakMap<Buffer, DataView>();

/** A scan reads a score at each step, and a DataView does that several times faster than a Buffer. */
function viewOf(page: Buffer): DataView {
  let view = views.get(page);
  if (!view) views.set(page, (view = new DataView(page.buffer, page.byteOffset, page.length)));
  return view;
}

/** A small sorted set, as packed pairs of member and score that are kept in order. */
export class PackedRanking implements Ranking {
  private readonly pairs: PackedPairs;
  /** The offset of the first pair that `countBefore` did not count. */
  private stoppedAt = 0;

  constructor(region: Region) {
    this.pairs = new PackedPairs(region);
  }

  get size(): number {
    return this.pairs.size;
  }

  scoreOf(member: Slice): number | undefined {
    const score = this.pairs.get(member);
    return score && unpackScore(score.bytes, score.start);
  }

  set(member: Slice, score: number): void {
    const { pairs } = this;
    const old = pairs.findToChange(member);
    this.countBefore(score, member, false);
    let at = this.stoppedAt;
    if (old === NOT_FOUND) return pairs.insertAt(at, member, packScore(score));
    // The pairs between its old place and its new one slide over, so a move needs no memory.
    const { bytes } = pairs.region;
    const size = elementSize(member.length) + SCORE_SIZE;
    if (at < old) bytes.copyWithin(at + size, at, old);
    else if (at > old + size) bytes.copyWithin(old, old + size, at);
    if (at > old) at -= size;
    writeElement(packScore(score), bytes, writeElement(member, bytes, at));
  }

  /** For a member that is new, and that sorts after all the others. */
  append(member: Slice, score: number): void {
    this.pairs.insertAt(this.pairs.region.end, member, packScore(score));
  }

  delete(member: Slice): boolean {
    return this.pairs.delete(member);
  }

  deleteRange(from: number, count: number): void {
    this.pairs.removeAt(this.pairs.skip(this.pairs.first(), from), count);
  }

  countBefore(score: number, member: Slice | undefined, orEqual: boolean): number {
    const { bytes, end } = this.pairs.region;
    const view = viewOf(bytes);
    let count = 0;
    let at = this.pairs.first();
    for (; at < end; count++) {
      const scoreAt = elementEnd(bytes, at);
      const stored = view.getFloat64(scoreAt + 1, true);
      if (stored > score) break;
      if (!(stored < score)) {
        const order = member ? readElement(bytes, at).compare(member) : 0;
        if (order > 0 || (order === 0 && !orEqual)) break;
      }
      at = scoreAt + SCORE_SIZE;
    }
    this.stoppedAt = at;
    return count;
  }

  forRange(from: number, count: number, isReversed: boolean, visit: RankVisitor): void {
    const { bytes } = this.pairs.region;
    const members: Slice[] = [];
    for (let at = this.pairs.skip(this.pairs.first(), from), left = count; left > 0; left--) {
      const member = readElement(bytes, at);
      if (isReversed) members.push(member);
      else visit(member, unpackScore(bytes, member.end + 1));
      at = member.end + SCORE_SIZE;
    }
    for (let member = members.pop(); member; member = members.pop())
      visit(member, unpackScore(bytes, member.end + 1));
  }

  scan(_cursor: number, _count: number, visit: RankVisitor): number {
    this.forRange(0, this.size, false, visit);
    return 0;
  }

  pick(random: Random, visit: RankVisitor): void {
    this.forRange(random.below(this.size), 1, false, visit);
  }
}
