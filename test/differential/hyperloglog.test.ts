import { expect, it } from 'vitest';
import { Draw } from './harness/draw.ts';
import type { Command } from './harness/family.ts';
import { findDifference } from './harness/sequence.ts';
import { onBoth, withFreshState } from './harness/servers.ts';
import {
  describeAgainstRedis,
  describeFamily,
  expectNoDifference,
  FUZZ_TIMEOUT_MS,
} from './harness/suite.ts';

const key = (draw: Draw) => draw.key('hll');
const elements = (draw: Draw, count: number) =>
  draw.times(count, () => String(draw.between(0, 1e9)).padEnd(draw.between(0, 26), '\xe9z'));
const header = (encoding: number) => `HYLL${String.fromCharCode(encoding)}${'\0'.repeat(10)}\x80`;

/** Sound runs, crowded with small values, so that changes split and join them. */
function sparseValue(draw: Draw, valueShare: number): string {
  const codes: number[] = [];
  for (let left = 16_384; left > 0;) {
    const isValue = draw.chance(valueShare);
    const length = Math.min(left, draw.between(1, isValue ? 4 : draw.pick([2, 2, 70])));
    if (isValue) codes.push(0x80 | (draw.pick([0, 0, 0, 1, 1, 2]) << 2) | (length - 1));
    else if (length > 64 || draw.chance(0.05)) codes.push(0x40, length - 1);
    else codes.push(length - 1);
    left -= length;
  }
  return header(1) + String.fromCharCode(...codes);
}

function denseValue(draw: Draw): string {
  const filler = draw.pick([undefined, 0, 0xff, 0xc3, 0x20]);
  return header(0) + String.fromCharCode(...draw.times(12_288, () => filler ?? draw.between(0, 255)));
}

function damaged(draw: Draw, value: string): string {
  const at = draw.between(0, draw.chance(0.3) ? 17 : value.length);
  const junk = String.fromCharCode(...draw.times(draw.between(0, 3), () => draw.between(0, 255)));
  return value.slice(0, at) + junk + (draw.chance(0.8) ? value.slice(at + draw.between(0, 2)) : '');
}

describeFamily('HyperLogLogs', {
  PFADD: {
    weight: 5,
    args: (draw) => [
      key(draw),
      draw.chance(0.3) ? draw.member() : elements(draw, draw.pick([0, 1, 5, 30, 400])),
    ],
  },
  PFCOUNT: { weight: 3, args: (draw) => draw.few(() => key(draw)) },
  PFMERGE: (draw) => draw.few(() => key(draw)),
  PFDEBUG: (draw) => [
    draw.chance(0.1) ? draw.pick(['TODENSE', 'GETREG']) : draw.pick(['ENCODING', 'DECODE']),
    key(draw),
  ],
  GET: key,
  DEL: { weight: 0.5, args: key },
});

describeAgainstRedis('stored HyperLogLogs', (sides) => {
  const agrees = (config: Record<string, string>, commands: Command[]) =>
    findDifference(sides, { protocol: 2, config, steps: commands.map((command) => ({ command })) });

  it('splits, joins and outgrows runs as Redis does', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(12, (seed) => {
      const draw = new Draw(seed);
      const values = draw.times(3, () => sparseValue(draw, draw.pick([0.1, 0.5, 0.95])));
      const limit = draw.pick([30_000, 30_000, values[0].length + 50, 0]);
      return agrees({ 'hll-sparse-max-bytes': String(limit) }, [
        ...values.map((value, index) => ['SET', `h${index}`, value]),
        ['PFADD', 'h0', ...elements(draw, 1000)],
        ['PFMERGE', 'h1', 'h2'],
        ['PFMERGE', 'h3', 'h0', 'h2'],
        ...draw.times(4, (index) => ['PFCOUNT', `h${index}`]),
      ]);
    }),
  );

  it('reads forged and damaged values as Redis does', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(60, (seed) => {
      const draw = new Draw(seed);
      const value = draw.chance(0.3) ? denseValue(draw) : sparseValue(draw, 0.2);
      const stored = draw.chance(0.8) ? damaged(draw, value) : value;
      // Redis completes a two-byte run that is cut short with the byte after the value. The engine refuses to.
      const mayEndHalfway = /[\x40-\x7f]$/.test(stored);
      return agrees({}, [
        ['SET', 'h', stored],
        ['PFCOUNT', 'h', 'missing'],
        ['PFCOUNT', 'h'],
        ['PFMERGE', 'copy', 'h'],
        ['PFADD', 'h', ...elements(draw, mayEndHalfway ? 0 : 1)],
        ['PFDEBUG', 'TODENSE', 'h'],
      ]);
    }),
  );

  it('passes its self-test, and leaves no key behind', async () => {
    const [ours] = await onBoth(sides, (side) => withFreshState(side, {}, async () => side.control));
    expect(await ours.value('PFSELFTEST')).toBe('OK');
    expect(await ours.value('DBSIZE')).toBe(0);
  });
});
