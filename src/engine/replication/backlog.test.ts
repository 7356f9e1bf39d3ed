import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Slice } from '../../bytes/slice.ts';
import { Backlog } from './backlog.ts';

const SOURCE = Buffer.from(Uint32Array.from({ length: 2 ** 20 }, (_, index) => index).buffer);
const size = fc.oneof(fc.nat(100), fc.nat(200_000), fc.constantFrom(65_535, 65_536, 131_072));

it('keeps the latest bytes, at least as many as asked for and not many more', () => {
  fc.assert(
    fc.property(fc.array(size, { maxLength: 20 }), size, fc.nat(), (lengths, keptBytes, pick) => {
      const backlog = new Backlog();
      let end = 0;
      for (const length of lengths) backlog.append(new Slice(SOURCE, end, (end += length)), keptBytes);
      expect(backlog.length).toBeGreaterThanOrEqual(Math.min(end, keptBytes));
      expect(backlog.length).toBeLessThanOrEqual(keptBytes + 2 * 65_536);
      for (const count of [0, backlog.length, pick % (backlog.length + 1)]) {
        const tail = Buffer.concat(Array.from(backlog.tail(count), (piece) => piece.view()));
        expect(tail.equals(SOURCE.subarray(end - count, end))).toBe(true);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
