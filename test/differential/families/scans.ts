import { scanPage } from '../harness/checks.ts';
import type { Draw } from '../harness/draw.ts';
import type { Rule } from '../harness/family.ts';

const cursor = (draw: Draw) => (draw.chance(0.7) ? '0' : draw.integer(-2, 40));

/** SCAN, or its kin for one type. */
export function scanRule(type?: 'hash' | 'set' | 'zset'): Rule {
  return {
    args: (draw) => [
      type ? draw.key(type) : [],
      cursor(draw),
      draw.options(
        ['MATCH', draw.glob()],
        ['MATCH', draw.glob()],
        ['COUNT', draw.count()],
        draw.maybe(
          ['TYPE', draw.pick(['string', 'HASH', 'list', 'set', 'zset', 'stream', 'none', 'x'])],
          type ? 0.1 : 1,
        ),
      ),
    ],
    check: scanPage(type),
  };
}
