import { expect, test } from 'vitest';
import { bytes, compact, emptyBlock, forEachSeed, release, someText } from '../../../test/support/storage.ts';
import { Arena } from './arena.ts';
import { ChunkedList } from './chunked-list.ts';
import { PackedList } from './packed-list.ts';
import type { Random } from './random.ts';
import type { Sequence } from './sequence.ts';

function walk(sequence: Sequence, from: number, count: number, isBackward = false) {
  const found: string[] = [];
  sequence.walk(from, count, isBackward, (item) => void found.push(item.text()));
  return found;
}

function removeCopies(model: string[], item: string, limit: number, isFromTail: boolean) {
  let removed = 0;
  for (; removed < limit && model.includes(item); removed++) {
    model.splice(isFromTail ? model.lastIndexOf(item) : model.indexOf(item), 1);
  }
  return removed;
}

/** Returns the number of answers that differed from the model's. */
function churn(random: Random, sequence: Sequence, model: string[], steps: number, insertPercent: number) {
  let wrong = 0;
  const check = (actual: unknown, expected: unknown) => String(actual) === String(expected) || wrong++;
  for (let step = 0; step < steps; step++) {
    const item = someText(random, 200);
    if (model.length === 0 || random.below(100) < insertPercent) {
      const index = [0, model.length][random.below(3)] ?? random.below(model.length);
      sequence.insert(index, bytes(item));
      model.splice(index, 0, item);
      continue;
    }
    const index = [0, model.length - 1][random.below(4)] ?? random.below(model.length);
    const count = Math.min(1 + random.below(random.below(20) === 0 ? 200 : 3), model.length - index);
    check(sequence.at(index).text(), model[index]);
    check(walk(sequence, index, count), model.slice(index, index + count));
    check(walk(sequence, index + count - 1, count, true), model.slice(index, index + count).reverse());
    if (step % 3 === 0) {
      sequence.replace(index, bytes(item));
      model[index] = item;
    } else if (step % 3 === 1) {
      sequence.removeRange(index, count);
      model.splice(index, count);
    } else {
      const isFromTail = step % 2 === 0;
      check(
        sequence.removeCopies(bytes(item), count, isFromTail),
        removeCopies(model, item, count, isFromTail),
      );
    }
    check(sequence.size, model.length);
  }
  return wrong;
}

test('a packed list acts as an array', () => {
  forEachSeed(20, (random) => {
    const list = new PackedList(emptyBlock(new Arena()));
    const model: string[] = [];
    expect(churn(random, list, model, 500, 70)).toBe(0);
    expect(walk(list, 0, list.size)).toEqual(model);
  });
});

test('a chunked list acts as an array, and leaks nothing', () => {
  forEachSeed(3, (random) => {
    const arena = new Arena();
    const list = new ChunkedList(arena);
    const model: string[] = [];
    for (const insertPercent of [95, 60, 20, 90]) {
      expect(churn(random, list, model, 4000, insertPercent)).toBe(0);
      compact(arena, list);
      const copy = list.clone();
      expect(walk(copy, 0, copy.size).join()).toBe(model.join());
      release(copy);
      expect(list.byteSize).toBe(arena.usedBytes);
    }
    release(list);
    expect(arena.usedBytes).toBe(0);
  });
});
