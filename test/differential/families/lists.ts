import type { Draw } from '../harness/draw.ts';
import type { Family } from '../harness/family.ts';

const key = (draw: Draw) => draw.key('list');
const end = (draw: Draw) => draw.pick(['LEFT', 'RIGHT']);
const push = (draw: Draw) => [key(draw), draw.many(() => draw.member())];
const pop = (draw: Draw) => [key(draw), draw.maybe(draw.count())];
const range = (draw: Draw) => [key(draw), draw.index(), draw.index()];

export const lists: Family = {
  LPUSH: { weight: 2, args: push },
  RPUSH: { weight: 2, args: push },
  LPUSHX: push,
  RPUSHX: push,
  LPOP: pop,
  RPOP: pop,
  LMPOP: (draw) => [draw.countedKeys('list'), end(draw), draw.options(['COUNT', draw.count()])],
  LLEN: key,
  LINDEX: (draw) => [key(draw), draw.index()],
  LRANGE: { weight: 2, args: range },
  LSET: {
    args: (draw) => [key(draw), draw.index(), draw.member()],
    // Redis 7.2 cuts the index to 32 bits, and then overwrites an element that was not asked for.
    unfit: ([, , index]) => Math.abs(Number(index)) >= 2 ** 32 - 1,
  },
  LINSERT: {
    weight: 2,
    args: (draw) => [key(draw), draw.pick(['BEFORE', 'AFTER']), draw.member(), draw.member()],
  },
  LREM: (draw) => [key(draw), draw.integer(-2, 2), draw.member()],
  LTRIM: (draw) => (draw.chance(0.5) ? range(draw) : [key(draw), draw.between(0, 2), draw.between(-3, -1)]),
  LPOS: {
    weight: 2,
    args: (draw) => [
      key(draw),
      draw.member(),
      draw.options(['RANK', draw.integer(-3, 3)], ['COUNT', draw.count()], ['MAXLEN', draw.count()]),
    ],
  },
  LMOVE: (draw) => [key(draw), key(draw), end(draw), end(draw)],
  RPOPLPUSH: (draw) => [key(draw), key(draw)],
  'OBJECT ENCODING': key,
};
