import fc from 'fast-check';
import { Slice } from '../../src/bytes/slice.ts';
import type { Arena } from '../../src/engine/memory/arena.ts';
import { Random } from '../../src/engine/memory/random.ts';
import { Block, COUNT_SIZE, writeCount, type Box } from '../../src/engine/memory/region.ts';

const ROUNDS = Number(process.env.REDSTART_FUZZ_ROUNDS ?? 1);
const SEED = Number(process.env.REDSTART_FUZZ_SEED ?? 1);

/** Runs a long random history for each of several seeds. A failure names the seed that replays it. */
export function forEachSeed(runs: number, history: (random: Random) => void) {
  const property = fc.property(fc.noShrink(fc.integer()), (seed) => history(new Random(seed)));
  fc.assert(property, { seed: SEED, numRuns: runs * ROUNDS });
}

export const bytes = (text: string) => Slice.fromText(text);

/** Mostly short, with lengths on both sides of a length prefix's limit now and then. */
export function someText(random: Random, variety: number) {
  const id = random.below(variety);
  if (id === 0) return '';
  const length = id % 23 === 0 ? [253, 254, 255, 256, 5000][id % 5] : 0;
  return `${id}\xff`.padEnd(length, '\0');
}

export function emptyBlock(arena: Arena) {
  const block = new Block(arena, COUNT_SIZE);
  writeCount(block, 0);
  return block;
}

export function release(box: Box) {
  while (!box.releaseSome());
}

export function compact(arena: Arena, box: Box) {
  arena.startDraining();
  let cursor = 0;
  do cursor = box.compact(cursor);
  while (cursor !== 0);
  arena.stopDraining();
}
