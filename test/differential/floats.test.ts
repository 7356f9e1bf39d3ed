import type { Draw } from './harness/draw.ts';
import { describeFamily } from './harness/suite.ts';

const digits = (draw: Draw, radix: number) =>
  draw.times(draw.between(1, 24), () => draw.between(0, radix - 1).toString(radix)).join('');

/** From the whole range of a double, or of a long double when `reach` is larger. */
function anyFloat(draw: Draw, reach: number): string {
  const sign = draw.pick(['', '', '-']);
  const exponent = draw.chance(0.7) ? draw.between(-30, 30) : draw.between(-reach, reach);
  return draw.pick([
    () => `${sign}${digits(draw, 10)}e${exponent}`,
    () => `${sign}0.${digits(draw, 10)}e${exponent}`,
    () => `${sign}0x${digits(draw, 16)}.${digits(draw, 16)}p${exponent * 3}`,
    () => `${sign}${2 ** draw.between(-1074, 1023)}`,
    () => `${sign}${2n ** BigInt(draw.between(50, 66)) + BigInt(draw.between(-1100, 1100))}`,
    () => draw.float(),
  ])();
}

describeFamily('floats', {
  'ZADD sum INCR': (draw) => [anyFloat(draw, 330), draw.between(0, 30)],
  'ZADD scores': (draw) => draw.times(8, (member) => [anyFloat(draw, 290), member]),
  'ZRANGE scores 0 -1 WITHSCORES': () => [],
  'ZCOUNT scores': (draw) => [anyFloat(draw, 330), anyFloat(draw, 330)],
  INCRBYFLOAT: (draw) => [`sum:${draw.between(0, 40)}`, anyFloat(draw, 4960)],
});
