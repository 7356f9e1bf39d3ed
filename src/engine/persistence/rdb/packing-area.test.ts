import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Slice } from '../../../bytes/slice.ts';
import { area } from './packing-area.ts';
import { STAGED_BYTES, staging } from './staging.ts';

const word = fc.string({ unit: fc.constantFrom('a', '\0'), maxLength: 9 });

it('finds a repeated name whatever its length and whatever follows it', () => {
  const staged = (text: string) => {
    const start = STAGED_BYTES - text.length;
    return new Slice(staging, start, Slice.fromText(text).copyTo(staging, start));
  };
  fc.assert(
    fc.property(fc.array(fc.tuple(word, word), { maxLength: 12 }), (pairs) => {
      area.clear();
      for (const text of pairs.flat()) area.element(staged(text));
      expect(area.hasNameTwice()).toBe(new Set(pairs.map(([name]) => name)).size < pairs.length);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
