import { expect, test } from 'vitest';
import { forEachSeed } from '../../../test/support/storage.ts';
import { Arena } from './arena.ts';
import { Block } from './region.ts';

test('blocks that share pages keep their bytes through splices at any place, and through compaction', () => {
  forEachSeed(5, (random) => {
    const arena = new Arena();
    const blocks = Array.from({ length: 40 }, () => new Block(arena, 1));
    const models = blocks.map(({ bytes, start }) => [bytes[start]]);
    for (let step = 0; step < 8000; step++) {
      const block = blocks[step % blocks.length];
      const model = models[step % blocks.length];
      const at = [1, model.length][random.below(3)] ?? 1 + random.below(model.length);
      const removed = Math.min(random.below(12), model.length - at);
      const inserted = Array.from({ length: random.below(14) }, () => random.below(256));
      const gap = block.splice(block.start + at, removed, inserted.length);
      block.bytes.set(inserted, gap);
      model.splice(at, removed, ...inserted);
      if (step % 500 > 0) continue;
      arena.startDraining();
      for (const one of blocks) one.compact();
      arena.stopDraining();
    }
    expect(blocks.map(({ bytes, start, end }) => [...bytes.subarray(start, end)])).toEqual(models);
  });
});
