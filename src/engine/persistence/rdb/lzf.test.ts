import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Slice } from '../../../bytes/slice.ts';
import { compress, decompress, LONGEST_COMPRESSED } from './lzf.ts';
import { viewOf } from './staging.ts';

const piece = fc.tuple(fc.string({ unit: fc.constantFrom('a', '\0', '\x80'), maxLength: 40 }), fc.nat(12));

it('gives back what it compressed, whatever was compressed before', () => {
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const text = `aaaa${pieces.map(([word, times]) => word.repeat(times)).join('')}`;
      const stored = compress(Slice.fromText(text))!;
      for (const source of [undefined, viewOf(stored.bytes)])
        expect(decompress(stored, text.length, source).text()).toBe(text);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

it('has room for the longest string that hardly repeats', () => {
  const noise = fc.sample(fc.nat(255), { seed: 1, numRuns: 65_521, unbiased: true });
  const bytes = Buffer.alloc(LONGEST_COMPRESSED, Buffer.from(noise)).fill(0, 0, 4);
  const stored = compress(Slice.of(bytes))!;
  expect(stored.length).toBeGreaterThan(bytes.length);
  expect(decompress(stored, bytes.length).view().equals(bytes)).toBe(true);
});
