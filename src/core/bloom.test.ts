import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { murmur64 } from './murmur64.ts';
import { bloomHash, bloomLayers, bloomPosition } from './bloom.ts';

const hex = ({ high, low }: { high: number; low: number }) =>
  [high, low].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');

/** The same hash in plain 64-bit arithmetic. */
function exactMurmur(bytes: Uint8Array, seed: number): bigint {
  const times = (value: bigint) => BigInt.asUintN(64, value * 0xc6a4a7935bd1e995n);
  const fold = (value: bigint) => value ^ (value >> 47n);
  const padded = Buffer.concat([bytes, Buffer.alloc(8)]);
  let hash = BigInt(seed >>> 0) ^ times(BigInt(bytes.length));
  for (let at = 0; at < bytes.length; at += 8) {
    const block = padded.readBigUInt64LE(at);
    hash = times(hash ^ (at + 8 <= bytes.length ? times(fold(times(block))) : block));
  }
  return fold(times(fold(hash)));
}

describe('hashing', () => {
  it('is exact in 32-bit halves, and reads only its range', () => {
    fc.assert(
      fc.property(fc.uint8Array({ maxLength: 70, size: 'max' }), fc.integer(), (bytes, seed) => {
        const hash = murmur64(Uint8Array.of(1, ...bytes, 2), 1, bytes.length + 1, seed);
        expect(BigInt(`0x${hex(hash)}`)).toBe(exactMurmur(bytes, seed));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  // Stored filters depend on these.
  it.each([
    ['', '14155687b184275b', [975, 789, 1172], 462563786],
    ['a', '2fb7bf0f0cdc7884', [527, 1123, 838], 1746578028],
    ['user:1234', '3d32a5630fcec310', [482, 361, 442], 3343648427],
    ['sixteen bytes ok', '1c7d8a8b1b211af2', [540, 1121, 318], 180045240],
    ['布隆过滤器', '7d470d45c1bb7d2a', [184, 372, 284], 656469261],
    ['🐦', 'e8db8712c9b5b3d5', [365, 537, 445], 818375804],
    ['👩‍👩‍👧 家庭', 'e5abceb4c6a90f8b', [326, 629, 986], 1346561690],
  ])('keeps the hash and the bits of "%s"', (item, digits, positions, farPosition) => {
    const hash = bloomHash(Buffer.from(item));
    expect(hex(hash)).toBe(digits);
    expect([0, 1, 2].map((index) => bloomPosition(hash, index, 1216))).toEqual(positions);
    expect(bloomPosition(hash, 7, 2 ** 32 - 8)).toBe(farPosition);
  });
});

describe('sizing', () => {
  it('keeps the sizes that stored filters depend on', () => {
    expect(bloomLayers({ capacity: 100, errorRate: 0.01, expansion: 2 }, 3)).toEqual([
      { capacity: 100, hashCount: 8, bitCount: 1216 },
      { capacity: 200, hashCount: 10, bitCount: 3016 },
      { capacity: 400, hashCount: 11, bitCount: 6624 },
    ]);
    expect(bloomLayers({ capacity: 1e6, errorRate: 0.001, expansion: 0 }, 1)).toEqual([
      { capacity: 1e6, hashCount: 10, bitCount: 15_000_016 },
    ]);
  });

  it('holds the error rate over any number of full layers', () => {
    const errorRates = fc.double({ min: 1e-18, max: 0.999, noNaN: true });
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 1e6 }), errorRates, (capacity, errorRate) => {
        // Goel and Gupta's upper bound, which holds for small filters too.
        const rates = bloomLayers({ capacity, errorRate, expansion: 1 }, 1024).map(
          ({ hashCount, bitCount }) =>
            (1 - Math.exp((-hashCount * (capacity + 0.5)) / (bitCount - 1))) ** hashCount,
        );
        expect(rates.reduce((sum, rate) => sum + rate)).toBeLessThan(errorRate);
      }),
      { seed: 1 },
    );
  });
});
