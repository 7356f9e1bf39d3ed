import { grisu2 } from './grisu.ts';
import { parseLiteral, roundToBits } from './float-literal.ts';
import type { Slice } from './slice.ts';

const TENS = Array.from({ length: 16 }, (_, exponent) => 10 ** exponent);
const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const NONZERO_SIGNIFICAND = /^[^e]*?[1-9]/i;

/** Up to 15 digits and a point: both operands are exact, so one division rounds correctly. */
function parseShortDecimal({ bytes, start, end }: Slice): number | undefined {
  if (end - start > 15) return undefined;
  const isNegative = bytes[start] === 0x2d;
  let digits = 0;
  let count = 0;
  let point = -1;
  for (let at = isNegative ? start + 1 : start; at < end; at++) {
    const digit = bytes[at] - 0x30;
    if (digit >= 0 && digit <= 9) {
      digits = digits * 10 + digit;
      count++;
    } else if (bytes[at] === 0x2e && point < 0) point = count;
    else return undefined;
  }
  if (count === 0) return undefined;
  const value = point < 0 ? digits : digits / TENS[count - point];
  return isNegative ? -value : value;
}

/**
 * Reads all of the slice as C's `strtod` would, hexadecimal and infinity included, but never NaN.
 * A value too large or too small for a double is refused unless `clamp` is set.
 */
export function parseDouble(literal: Slice, clamp = false): number | undefined {
  const short = parseShortDecimal(literal);
  if (short !== undefined) return short;
  const text = literal.text();
  if (text === '+inf' || text === 'inf') return Infinity;
  if (text === '-inf') return -Infinity;
  if (DECIMAL.test(text)) {
    const value = Number(text);
    const isInRange = value === 0 ? !NONZERO_SIGNIFICAND.test(text) : Number.isFinite(value);
    return isInRange || clamp ? value : undefined;
  }
  const exact = parseLiteral(text);
  if (exact === undefined || typeof exact === 'number') return exact;
  const { significand, exponent } = roundToBits(exact, 53, -1074);
  const value = significand === 0n ? 0 : Number(significand) * 2 ** exponent;
  const isInRange = value === 0 ? exact.numerator === 0n : Number.isFinite(value);
  return isInRange || clamp ? value : undefined;
}

/** Prints a double as Redis 7.2 prints a score. */
export function formatDouble(value: number): string {
  if (Number.isSafeInteger(value)) return Object.is(value, -0) ? '-0' : String(value);
  if (Number.isNaN(value)) return 'nan';
  if (value < 0) return `-${formatDouble(-value)}`;
  if (value === Infinity) return 'inf';
  if (Number.isInteger(value) && value <= 2 ** 62) return String(BigInt(value));

  const { digits, exponent } = grisu2(value);
  const point = digits.length + exponent;
  if (exponent >= 0 && exponent < 8) return digits + '0'.repeat(exponent);
  if (exponent < 0 && (exponent > -7 || Math.abs(point - 1) < 4)) {
    return point > 0
      ? `${digits.slice(0, point)}.${digits.slice(point)}`
      : `0.${'0'.repeat(-point)}${digits}`;
  }
  const fraction = digits.length > 1 ? `.${digits.slice(1)}` : '';
  return `${digits[0]}${fraction}e${point > 0 ? '+' : ''}${point - 1}`;
}
