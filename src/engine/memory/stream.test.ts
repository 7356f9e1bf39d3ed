import { expect, test, vi } from 'vitest';
import { bytes, compact, forEachSeed, release, someText } from '../../../test/support/storage.ts';
import { Arena, OutOfMemoryError } from './arena.ts';
import type { Random } from './random.ts';
import type { StreamCursor } from './stream-entries.ts';
import type { Group } from './stream-group.ts';
import { StreamId, toUint64 } from './stream-id.ts';
import { Stream } from './stream.ts';

/** The model knows an id as one 128-bit number. */
const idOf = (key: bigint) => new StreamId(toUint64(key >> 64n), toUint64(BigInt.asUintN(64, key)));
const textOf = (key: bigint) => `${key >> 64n}-${BigInt.asUintN(64, key)}`;
const pick = <T>(random: Random, choices: readonly T[]) => choices[random.below(choices.length)];
const STEPS = [
  1n,
  1n,
  1n,
  255n,
  2n ** 32n,
  2n ** 48n,
  2n ** 53n,
  2n ** 64n,
  2n ** 64n,
  2n ** 80n,
  2n ** 113n,
];
const STARTS = [0n, 1_800_000_000_000n << 64n, (2n ** 53n - 40n) << 64n, 2n ** 127n];

/** Compares one step's answer with the model's. */
function agree(actual: unknown, expected: unknown) {
  expect(actual).toEqual(expected);
}

function show(cursor: StreamCursor | undefined) {
  const words = [cursor?.id.toString()];
  cursor?.writeFields({ array: (count) => words.push(`${count}`), bulk: (word) => words.push(word.text()) });
  return cursor && words.join('|');
}

function everyEntry({ entries }: Stream, isBackward = false) {
  const found = [];
  const cursor = isBackward ? entries.upTo(StreamId.MAX) : entries.from(StreamId.MIN);
  if (cursor) {
    do found.push(show(cursor));
    while (isBackward ? cursor.previous() : cursor.next());
  }
  return found;
}

/** An arena that refuses one allocation in ten while `attempt` runs. It returns whether the work was done. */
function unreliableArena(random: Random) {
  const arena = new Arena();
  const allocate = arena.allocate.bind(arena);
  let mayFail = false;
  arena.allocate = (size) => {
    if (mayFail && random.below(10) === 0) throw new OutOfMemoryError();
    return allocate(size);
  };
  const attempt = (work: () => unknown) => {
    mayFail = true;
    try {
      work();
      return true;
    } catch (error) {
      if (error instanceof OutOfMemoryError) return false;
      throw error;
    } finally {
      mayFail = false;
    }
  };
  return { arena, attempt };
}

/** A compacted stream and its clone must hold the same, and between them own all of the arena. */
function expectSoundCopy<T>(arena: Arena, stream: Stream, read: (stream: Stream) => T, expected: T) {
  const copy = stream.clone();
  expect(stream.byteSize + copy.byteSize).toBe(arena.usedBytes + arena.sideBytes);
  expect(read(stream)).toEqual(expected);
  release(stream);
  compact(arena, copy);
  expect(read(copy)).toEqual(expected);
  release(copy);
  expect([arena.usedBytes, arena.sideBytes]).toEqual([0, 0]);
}

test('entries act as a sorted array, even when allocations fail', () => {
  forEachSeed(12, (random) => {
    const { arena, attempt } = unreliableArena(random);
    const stream = new Stream(arena);
    const { entries } = stream;
    const limits = {
      'stream-node-max-entries': pick(random, [0, 1, 3, 100]),
      'stream-node-max-bytes': pick(random, [0, 200, 4096]),
    };
    const model: { key: bigint; shown: string }[] = [];
    let last = pick(random, STARTS);
    const someKey = () => (pick(random, model)?.key ?? 1n) + BigInt(random.below(3) - 1);
    for (let step = 0; step < 2500; step++) {
      const choice = random.below(100);
      if (choice < 60) {
        const key = (last += pick(random, STEPS));
        const names = pick(random, [['a', 'b'], ['a', 'b'], ['a'], [someText(random, 50), 'b']]);
        const words = names.flatMap((name) => [name, someText(random, 100)]);
        if (attempt(() => entries.append(idOf(key), words.map(bytes), 0, limits))) {
          model.push({ key, shown: [textOf(key), words.length, ...words].join('|') });
        }
      } else if (choice < 80) {
        const key = someKey();
        const index = model.findIndex((entry) => entry.key === key);
        agree(entries.delete(idOf(key)), index >= 0);
        if (index >= 0) model.splice(index, 1);
      } else if (choice < 83) {
        const excess = Math.min(random.below(6), model.length);
        const threshold = step % 2 ? model.length - excess : idOf(model[excess]?.key ?? last + 1n);
        const isApproximate = random.below(2) === 0;
        const removed = entries.trim({ threshold, isApproximate, limit: Infinity });
        agree(isApproximate ? Math.max(removed, excess) : removed, excess);
        model.splice(0, removed);
      } else {
        const [low, high, most] = [someKey(), someKey(), pick(random, [1, 7, Infinity])];
        const [first, final] = [entries.from(idOf(low)), entries.upTo(idOf(high))];
        const count = Math.min(model.filter(({ key }) => key >= low && key <= high).length, most);
        agree(
          [show(first), show(final)],
          [model.find(({ key }) => key >= low)?.shown, model.findLast(({ key }) => key <= high)?.shown],
        );
        agree(first?.countTo(idOf(high), most) ?? 0, count);
        agree(final?.countTo(idOf(low), most, true) ?? 0, count);
      }
    }
    const shown = model.map((entry) => entry.shown);
    expect(entries.length).toBe(model.length);
    expect(everyEntry(stream, true).toReversed()).toEqual(shown);
    attempt(() => release(stream.clone()));
    expectSoundCopy(arena, stream, everyEntry, shown);
  });
});

const CONSUMERS = ['ann', 'bob', 'cy'];

function pendingOf(group: Group, name?: string) {
  const consumer = name === undefined ? undefined : group.consumer(name);
  if (name !== undefined && !consumer) return [];
  return Array.from(group.pending(StreamId.MIN, consumer), (delivery) =>
    [delivery.id, delivery.consumer.name, delivery.deliveredAtMs, delivery.deliveryCount].join('|'),
  );
}

test('pending entries act as a sorted map, even when allocations fail', () => {
  forEachSeed(8, (random) => {
    const { arena, attempt } = unreliableArena(random);
    const stream = new Stream(arena);
    const group = stream.addGroup('g', StreamId.MIN, 0);
    const model = new Map<bigint, { name: string; shown: string }>();
    const [start, stride, span] = [pick(random, STARTS), pick(random, STEPS), pick(random, [20, 500, 8000])];
    for (let step = 0; step < 8000; step++) {
      const key = start + stride * BigInt(step % 3 ? random.below(span) : step);
      const name = pick(random, CONSUMERS);
      const consumer = group.consumer(name) ?? group.addConsumer(name, 0);
      if (random.below(1500) === 0) {
        group.removeConsumer(consumer);
        for (const [owned, delivery] of model) if (delivery.name === name) model.delete(owned);
      } else if (random.below(100) < (step < 5000 ? 20 : 70)) {
        agree(group.acknowledge(idOf(key)), model.delete(key));
      } else {
        const [atMs, count] = [1_800_000_000_000 + step, pick(random, [step, 2n ** 63n - 1n])];
        if (attempt(() => group.deliver(idOf(key), consumer, atMs, count))) {
          model.set(key, { name, shown: [textOf(key), name, atMs, count].join('|') });
        }
      }
    }
    const sorted = [...model].toSorted(([left], [right]) => (left < right ? -1 : 1));
    const owners = [undefined, ...CONSUMERS];
    const expected = owners.map((owner) =>
      sorted.filter(([, { name }]) => name === (owner ?? name)).map(([, { shown }]) => shown),
    );
    expect([group.pendingCount, String(group.lastPendingId)]).toEqual([
      model.size,
      textOf(sorted.at(-1)![0]),
    ]);
    attempt(() => release(stream.clone()));
    expectSoundCopy(
      arena,
      stream,
      (one) => owners.map((owner) => pendingOf(one.group('g')!, owner)),
      expected,
    );
  });
});

test('a search among many nodes compares few ids', () => {
  const { entries } = new Stream(new Arena());
  const limits = { 'stream-node-max-entries': 1, 'stream-node-max-bytes': 0 };
  const words = ['f', 'v'].map(bytes);
  for (let ms = 1; ms <= 100_000; ms++) entries.append(new StreamId(ms, 0), words, 0, limits);
  const compare = vi.spyOn(StreamId.prototype, 'compare');
  expect(show(entries.find(new StreamId(61_803, 0)))).toBe('61803-0|2|f|v');
  expect(compare.mock.calls.length).toBeLessThan(30);
  compare.mockRestore();
});
