import { expect, test } from 'vitest';
import { bytes, compact, emptyBlock, forEachSeed, release, someText } from '../../../test/support/storage.ts';
import { Arena } from './arena.ts';
import { PackedRanking } from './packed-ranking.ts';
import { Random } from './random.ts';
import { RankingTree } from './ranking-tree.ts';
import { ANY_SCORE, type Ranking } from './ranking.ts';

type Member = [name: string, score: number];

/** A sorted array. */
class Model {
  readonly members: Member[] = [];
  readonly scores = new Map<string, number>();

  countWhile(holds: (member: Member) => boolean) {
    let low = 0;
    for (let high = this.members.length; low < high;) {
      const middle = (low + high) >> 1;
      if (holds(this.members[middle])) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  rankOf(name: string, score: number) {
    return this.countWhile((member) => member[1] < score || (member[1] === score && member[0] < name));
  }

  delete(name: string) {
    if (this.scores.has(name)) this.members.splice(this.rankOf(name, this.scores.get(name)!), 1);
    return this.scores.delete(name);
  }

  set(name: string, score: number) {
    this.delete(name);
    this.members.splice(this.rankOf(name, score), 0, [name, score]);
    this.scores.set(name, score);
  }
}

function range(ranking: Ranking, from: number, count: number, isReversed = false) {
  const found: Member[] = [];
  ranking.forRange(from, count, isReversed, (member, score) => found.push([member.text(), score]));
  return found;
}

/** Returns the number of answers that differed from the model's. */
function churn(
  random: Random,
  ranking: Ranking,
  model: Model,
  steps: number,
  variety: number,
  setPercent: number,
) {
  let wrong = 0;
  const check = (actual: unknown, expected: unknown) => String(actual) === String(expected) || wrong++;
  for (let step = 0; step < steps; step++) {
    const name = someText(random, variety);
    const score = [-Infinity, Infinity, step, -step][random.below(12)] ?? random.below(variety >> 2) / 4;
    const from = random.below(model.members.length);
    const count = Math.min(random.below(random.below(50) === 0 ? 600 : 6), model.members.length - from);
    const span = model.members.slice(from, from + count);
    const isReversed = step % 2 === 0;
    check(range(ranking, from, count, isReversed), isReversed ? span.toReversed() : span);
    check(ranking.scoreOf(bytes(name)), model.scores.get(name));
    check(ranking.countBefore(score, bytes(name), false), model.rankOf(name, score));
    check(
      ranking.countBefore(score, undefined, true),
      model.countWhile((member) => member[1] <= score),
    );
    check(
      ranking.countBefore(score, undefined, false),
      model.countWhile((member) => member[1] < score),
    );
    if (random.below(100) < setPercent) {
      ranking.set(bytes(name), score);
      model.set(name, score);
    } else if (count > 0 && random.below(4) === 0) {
      ranking.deleteRange(from, count);
      for (const [member] of span) model.delete(member);
    } else check(ranking.delete(bytes(name)), model.delete(name));
    check(ranking.size, model.members.length);
  }
  return wrong;
}

test('a packed ranking acts as a sorted array', () => {
  forEachSeed(20, (random) => {
    const ranking = new PackedRanking(emptyBlock(new Arena()));
    const model = new Model();
    expect(churn(random, ranking, model, 500, 120, 80)).toBe(0);
    expect(range(ranking, 0, ranking.size)).toEqual(model.members);
  });
});

test('a ranking tree acts as a sorted array at three levels, and leaks nothing', () => {
  forEachSeed(1, (random) => {
    const arena = new Arena();
    const ranking = new RankingTree(arena, random);
    const model = new Model();
    for (const setPercent of [99, 40, 99, 5]) {
      expect(churn(random, ranking, model, 12_000, 30_000, setPercent)).toBe(0);
      compact(arena, ranking);
      const copy = ranking.clone();
      expect(range(copy, 0, copy.size).join()).toBe(model.members.join());
      release(copy);
      expect(ranking.byteSize).toBe(arena.usedBytes);
    }
    release(ranking);
    expect(arena.usedBytes).toBe(0);
  });
});

test('members with one score can be counted by name alone', () => {
  const arena = new Arena();
  for (const ranking of [new PackedRanking(emptyBlock(arena)), new RankingTree(arena, new Random(1))]) {
    for (let id = 100; id < 500; id++) ranking.set(bytes(`m${id}`), 7);
    expect(ranking.countBefore(ANY_SCORE, bytes('m300'), false)).toBe(200);
    expect(ranking.countBefore(ANY_SCORE, bytes('m300'), true)).toBe(201);
    expect(ranking.countBefore(ANY_SCORE, bytes(''), true)).toBe(0);
    expect(ranking.countBefore(ANY_SCORE, bytes('n'), false)).toBe(400);
  }
});
