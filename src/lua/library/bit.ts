import { readOnlyTable, returning } from '../runtime/builtins.ts';
import type { LuaValue } from '../runtime/table.ts';
import { checkNumber } from './arguments.ts';

/** Adding this leaves a number's low 32 bits, rounded to even, at the end of its significand. */
const ROUNDING_BIAS = 2 ** 52 + 2 ** 51;
const scratch = new DataView(new ArrayBuffer(8));

function checkBits(value: LuaValue, position: number): number {
  const number = checkNumber(value, position);
  if ((number | 0) === number) return number | 0;
  scratch.setFloat64(0, number + ROUNDING_BIAS);
  return scratch.getInt32(4);
}

function rotateLeft(bits: number, places: number): number {
  return (bits << places) | (bits >>> -places);
}

export const BIT_LIBRARY = readOnlyTable({
  ...returning('number', {
    tobit: (value) => checkBits(value, 1),
    bnot: (value) => ~checkBits(value, 1),
    band(...values) {
      let bits = checkBits(values[0], 1);
      for (let at = values.length - 1; at > 0; at--) bits &= checkBits(values[at], at + 1);
      return bits;
    },
    bor(...values) {
      let bits = checkBits(values[0], 1);
      for (let at = values.length - 1; at > 0; at--) bits |= checkBits(values[at], at + 1);
      return bits;
    },
    bxor(...values) {
      let bits = checkBits(values[0], 1);
      for (let at = values.length - 1; at > 0; at--) bits ^= checkBits(values[at], at + 1);
      return bits;
    },
    lshift: (value, places) => checkBits(value, 1) << checkBits(places, 2),
    rshift: (value, places) => (checkBits(value, 1) >>> checkBits(places, 2)) | 0,
    arshift: (value, places) => checkBits(value, 1) >> checkBits(places, 2),
    rol: (value, places) => rotateLeft(checkBits(value, 1), checkBits(places, 2)),
    ror: (value, places) => rotateLeft(checkBits(value, 1), -checkBits(places, 2)),
    bswap(value) {
      scratch.setInt32(0, checkBits(value, 1));
      return scratch.getInt32(0, true);
    },
  }),
  ...returning('string', {
    tohex(value, width) {
      const hex = (checkBits(value, 1) >>> 0).toString(16).padStart(8, '0');
      const digits = arguments.length < 2 ? 8 : checkBits(width, 2);
      const kept = hex.slice(8 - Math.min(8, Math.abs(digits)));
      return digits < 0 ? kept.toUpperCase() : kept;
    },
  }),
});
