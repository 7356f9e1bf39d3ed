import { keyOf, sameBytes } from '../harness/checks.ts';
import type { Draw } from '../harness/draw.ts';
import type { Command, Family, Rule } from '../harness/family.ts';
import { drawDeadline, endsSoon, TIME_UNITS } from './deadlines.ts';

const key = (draw: Draw) => draw.key('string');
const keyAndValue = (draw: Draw) => [key(draw), draw.value()];

function deadlineOption(draw: Draw) {
  const [name, unit] = draw.pick(Object.entries(TIME_UNITS));
  return [name, drawDeadline(draw, unit)];
}

function hasOptionEndingSoon(command: Command): boolean {
  return command.some((word, index) => {
    const unit = TIME_UNITS[word.toUpperCase()];
    return unit !== undefined && endsSoon(command[index + 1], unit);
  });
}

function setWithTtl(option: 'EX' | 'PX'): Rule {
  return {
    args: (draw) => [key(draw), drawDeadline(draw, TIME_UNITS[option]), draw.value()],
    unfit: (command) => endsSoon(command[2], TIME_UNITS[option]),
  };
}

/** LCS takes time by the product of two lengths, so it keeps to keys that stay short. */
const textKey = (draw: Draw) => `text:${draw.between(0, 2)}`;
const text = (draw: Draw) =>
  draw.times(draw.between(0, 24), () => draw.pick(['a', 'b', 'ab', 'c', '1', '\xff'])).join('');

export const strings: Family = {
  SET: {
    weight: 5,
    args: (draw) => [
      keyAndValue(draw),
      draw.options('NX', 'XX', 'GET', 'KEEPTTL', deadlineOption(draw), deadlineOption(draw), 'PERSIST'),
    ],
    unfit: hasOptionEndingSoon,
    // A key set with a past deadline lingers until something looks at it.
    check: { after: (command) => (command.length > 4 ? [['EXISTS', keyOf(command)]] : []), agree: sameBytes },
  },
  SETNX: keyAndValue,
  SETEX: setWithTtl('EX'),
  PSETEX: setWithTtl('PX'),
  MSET: (draw) => draw.few(() => (draw.chance(0.5) ? keyAndValue(draw) : [textKey(draw), text(draw)])),
  MSETNX: (draw) => draw.few(() => keyAndValue(draw)),
  GET: { weight: 2, args: key },
  GETSET: keyAndValue,
  GETDEL: key,
  GETEX: {
    weight: 2,
    args: (draw) => [
      key(draw),
      draw.options('PERSIST', deadlineOption(draw), deadlineOption(draw), 'KEEPTTL'),
    ],
    unfit: hasOptionEndingSoon,
  },
  MGET: (draw) => draw.few(() => key(draw)),
  APPEND: keyAndValue,
  STRLEN: key,
  GETRANGE: (draw) => [key(draw), draw.index(), draw.index()],
  SUBSTR: (draw) => [key(draw), draw.index(), draw.index()],
  SETRANGE: {
    args: (draw) => [key(draw), draw.integer(-1, draw.pick([4, 4, draw.scale.elementBytes])), draw.value()],
    unfit: ([, , offset]) => Number(offset) > 100_000 && Number(offset) <= 2 ** 29,
  },
  INCR: key,
  DECR: key,
  INCRBY: (draw) => [key(draw), draw.integer()],
  DECRBY: (draw) => [key(draw), draw.integer()],
  INCRBYFLOAT: { weight: 3, args: (draw) => [key(draw), draw.float()] },
  LCS: {
    weight: 2,
    args: (draw) => [
      draw.chance(0.9) ? textKey(draw) : key(draw),
      textKey(draw),
      draw.maybe('IDX'),
      draw.options('LEN', 'WITHMATCHLEN', ['MINMATCHLEN', draw.count()]),
    ],
    unfit: ([, first = '', second = '']) => !first.startsWith('text:') && !second.startsWith('text:'),
  },
  'OBJECT ENCODING': { weight: 2, args: key },
};
