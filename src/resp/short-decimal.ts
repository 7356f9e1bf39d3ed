import { integerSlice, LONGEST_INTEGER, writeInteger } from '../bytes/integer.ts';
import { Slice } from '../bytes/slice.ts';

/** Below this, neighbouring doubles are less than a thousandth apart. */
const LIMIT = 1e12;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

const scratch = Buffer.allocUnsafeSlow(LONGEST_INTEGER);

/**
 * What `formatDouble` gives for a whole number or one of up to three decimals, valid until the next call.
 *
 * Grisu2 misses the shortest digits only if they lie within 1/256 of the edge of the range that rounds to the
 * double. With k decimals they are at least 1/5^k from it, so with up to three it never does.
 */
export function shortDecimal(value: number): Slice | undefined {
  if (Number.isSafeInteger(value)) return Object.is(value, -0) ? undefined : integerSlice(value);
  const size = Math.abs(value);
  const thousandths = Math.round(size * 1000);
  if (!(size < LIMIT) || thousandths / 1000 !== size) return undefined;
  const whole = Math.floor(size);
  scratch[0] = MINUS;
  const pointAt = writeInteger(whole, scratch, 1);
  // A leading 1 keeps the zeros of the decimals, and gives way to the point.
  let end = writeInteger(thousandths - whole * 1000 + 1000, scratch, pointAt);
  scratch[pointAt] = POINT;
  while (scratch[end - 1] === ZERO) end--;
  return new Slice(scratch, value < 0 ? 0 : 1, end);
}
