/** Exact reading and rounding of floating-point literals, for the formats that JavaScript has no parser for. */

export interface Fraction {
  numerator: bigint;
  denominator: bigint;
}

/** The number `significand × 2^exponent`. */
export interface BinaryFloat {
  significand: bigint;
  exponent: number;
}

const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
const HEXADECIMAL = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?$/i;
const INFINITE = /^([+-]?)inf(?:inity)?$/i;
const LONGEST_LITERAL = 5 * 1024 - 1;
/** Past the range of any format here, whatever the digits, so a huge exponent costs no more than this one. */
const EXPONENT_BOUND = { decimal: 12_000, binary: 40_000 };

/** The exact value, or an infinity as a number. */
export function parseLiteral(text: string): Fraction | number | undefined {
  if (text.length > LONGEST_LITERAL) return undefined;
  const infinite = INFINITE.exec(text);
  if (infinite) return infinite[1] === '-' ? -Infinity : Infinity;
  const hexadecimal = HEXADECIMAL.exec(text);
  const match = hexadecimal ?? DECIMAL.exec(text);
  if (!match) return undefined;

  const [, sign, whole, fraction = '', written = '0'] = match;
  const bound = hexadecimal ? EXPONENT_BOUND.binary : EXPONENT_BOUND.decimal;
  const exponent =
    Math.max(-bound, Math.min(bound, Number(written))) - fraction.length * (hexadecimal ? 4 : 1);
  const digits = BigInt(`${hexadecimal ? '0x' : ''}${whole}${fraction}`) * (sign === '-' ? -1n : 1n);
  const scale = (hexadecimal ? 2n : 10n) ** BigInt(Math.abs(exponent));
  return exponent < 0
    ? { numerator: digits, denominator: scale }
    : { numerator: digits * scale, denominator: 1n };
}

export function bitLength(value: bigint): number {
  const hex = (value < 0n ? -value : value).toString(16);
  return (hex.length - 1) * 4 + 32 - Math.clz32(parseInt(hex[0], 16));
}

/** To the nearest integer, ties to even. */
export function roundToInteger({ numerator, denominator }: Fraction): bigint {
  if (numerator < 0n) return -roundToInteger({ numerator: -numerator, denominator });
  const quotient = numerator / denominator;
  const twiceRest = (numerator - quotient * denominator) * 2n;
  return twiceRest > denominator || (twiceRest === denominator && quotient & 1n) ? quotient + 1n : quotient;
}

export function timesPowerOfTwo({ numerator, denominator }: Fraction, exponent: number): Fraction {
  return exponent < 0
    ? { numerator, denominator: denominator << BigInt(-exponent) }
    : { numerator: numerator << BigInt(exponent), denominator };
}

/** The nearest value with a significand of `precision` bits and an exponent of at least `lowestExponent`. */
export function roundToBits(value: Fraction, precision: number, lowestExponent: number): BinaryFloat {
  let exponent = bitLength(value.numerator) - bitLength(value.denominator) - precision;
  const trial = timesPowerOfTwo(value, -exponent);
  if (bitLength(trial.numerator / trial.denominator) > precision) exponent++;
  exponent = Math.max(exponent, lowestExponent);
  return { significand: roundToInteger(timesPowerOfTwo(value, -exponent)), exponent };
}
