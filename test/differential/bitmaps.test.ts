import type { Draw } from './harness/draw.ts';
import type { Command } from './harness/family.ts';
import { describeFamily } from './harness/suite.ts';

const key = (draw: Draw) => draw.key('string');
const offset = (draw: Draw) => draw.integer(-1, draw.pick([20, 100, 3000, draw.scale.elementBytes * 9]));
const index = (draw: Draw) => (draw.chance(0.5) ? draw.index() : draw.integer(-2500, 2500));
const unit = (draw: Draw) => draw.maybe(draw.pick(['BIT', 'BIT', 'BYTE']));
const bit = (draw: Draw) => (draw.chance(0.95) ? draw.between(0, 1) : draw.integer());

/** Noise, or a long stretch of one bit with a little noise in it. */
function bytes(draw: Draw): string {
  const length = draw.between(0, draw.pick([4, 300, draw.scale.elementBytes]));
  const filler = draw.pick([0, 255]);
  const noise = draw.pick([0, 2 / (length + 1), 1]);
  return draw
    .times(length, () => String.fromCharCode(draw.chance(noise) ? draw.between(0, 255) : filler))
    .join('');
}

function field(draw: Draw) {
  const width = draw.pick([1, 8, 31, 32, 33, 53, 63, 64, draw.between(0, 65), draw.between(1, 64)]);
  const edge = 2n ** BigInt(Math.max(0, width - draw.between(0, 1))) + BigInt(draw.between(-2, 1));
  const operand = draw.chance(0.5) ? draw.integer() : String(draw.chance(0.5) ? edge : -edge);
  const place = draw.chance(0.3) ? `#${draw.between(-1, 9)}` : draw.between(0, draw.pick([3, 150]));
  return { where: [draw.pick(['i', 'u']) + width, place], operand };
}

function operation(draw: Draw) {
  const { where, operand } = field(draw);
  const overflow = draw.maybe(['OVERFLOW', draw.pick(['WRAP', 'SAT', 'FAIL'])]);
  return [overflow, draw.chance(0.3) ? ['GET', where] : [draw.pick(['SET', 'INCRBY']), where, operand]];
}

const fillsHundredsOfMegabytes = (word = '') => Number(word) > 1e8 && Number(word) < 2 ** 32;

function isUnfitBitfield(command: Command): boolean {
  return command.some(
    (word, at) =>
      (/^[iu]\d+$/.test(word) && fillsHundredsOfMegabytes(command[at + 1])) ||
      // Redis 7.2's own check overflows here, and takes the lowest values for too high.
      (/^set$/i.test(word) && Number(command[at + 3]) <= -(2 ** 62)),
  );
}

describeFamily('bitmaps', {
  SET: (draw) => [key(draw), bytes(draw)],
  SETBIT: {
    args: (draw) => [key(draw), offset(draw), bit(draw)],
    unfit: ([, , position]) => fillsHundredsOfMegabytes(position),
  },
  GETBIT: (draw) => [key(draw), offset(draw)],
  BITCOUNT: {
    weight: 2,
    args: (draw) => [key(draw), draw.maybe([index(draw), index(draw), unit(draw)], 0.8)],
  },
  BITPOS: {
    weight: 2,
    args: (draw) => [
      key(draw),
      bit(draw),
      draw.maybe([index(draw), draw.maybe([index(draw), unit(draw)], 0.7)], 0.8),
    ],
  },
  BITOP: (draw) => [draw.pick(['AND', 'OR', 'XOR', 'NOT']), key(draw), draw.few(() => key(draw))],
  BITFIELD: {
    weight: 3,
    args: (draw) => [key(draw), draw.few(() => operation(draw))],
    unfit: isUnfitBitfield,
  },
  BITFIELD_RO: (draw) => [
    key(draw),
    draw.few(() => (draw.chance(0.9) ? ['GET', field(draw).where] : operation(draw))),
  ],
  'COMMAND GETKEYSANDFLAGS BITFIELD': {
    weight: 0.3,
    args: (draw) => [key(draw), draw.few(() => operation(draw))],
  },
});
