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
const INFINITE = /^[+-]?inf(?:inity)?$/i;
const LONGEST_LITERAL = 5 * 1024 - 1;
/** Past the range of any format here, whatever the digits, so a huge exponent costs no more than this one. */
const EXPONENT_BOUND = { decimal: 12_000, binary: 40_000 };
const TENS = Array.from({ length: 32 }, (_, exponent) => 10n ** BigInt(exponent));
const SHIFTS = Array.from({ length: 256 }, (_, bits) => BigInt(bits));
const doubleBits = new DataView(new ArrayBuffer(8));

/** The exact value, or an infinity as a number. */
export function parseLiteral(text: string): Fraction | number | undefined {
  if (text.length > LONGEST_LITERAL) return undefined;
  const decimal = DECIMAL.exec(text);
  const match = decimal ?? HEXADECIMAL.exec(text);
  if (!match) return INFINITE.test(text) ? (text[0] === '-' ? -Infinity : Infinity) : undefined;

  const [, sign, whole, fraction = '', written = '0'] = match;
  const bound = decimal ? EXPONENT_BOUND.decimal : EXPONENT_BOUND.binary;
  const exponent = Math.max(-bound, Math.min(bound, Number(written))) - fraction.length * (decimal ? 1 : 4);
  const magnitude = BigInt(`${decimal ? '' : '0x'}${whole}${fraction}`);
  const digits = sign === '-' ? -magnitude : magnitude;
  const places = Math.abs(exponent);
  const scale = decimal ? (TENS[places] ?? 10n ** BigInt(places)) : shifted(1n, places);
  return exponent < 0
    ? { numerator: digits, denominator: scale }
    : { numerator: digits * scale, denominator: 1n };
}

/** `value × 2^bits`, rounded down. */
export function shifted(value: bigint, bits: number): bigint {
  const places = SHIFTS[Math.abs(bits)] ?? BigInt(Math.abs(bits));
  return bits < 0 ? value >> places : value << places;
}

export function bitLength(value: bigint): number {
  const size = Math.abs(Number(value));
  if (size < 2 ** 32) return 32 - Math.clz32(size);
  if (size === Infinity) return 960 + bitLength(value / shifted(1n, 960));
  doubleBits.setFloat64(0, size);
  const length = (doubleBits.getUint32(0) >>> 20) - 1022;
  const isPowerOfTwo = doubleBits.getUint32(0) << 12 === 0 && doubleBits.getUint32(4) === 0;
  // It may have been rounded up to that.
  return isPowerOfTwo && value / shifted(1n, length - 1) === 0n ? length - 1 : length;
}

/** To the nearest integer, ties to even. */
export function roundToInteger(significand: bigint, exponent: number): bigint {
  if (exponent >= 0) return shifted(significand, exponent);
  const halves = shifted(significand, exponent + 1);
  const lower = halves >> 1n;
  if ((halves & 1n) === 0n) return lower;
  const isTie = shifted(halves, -exponent - 1) === significand;
  return isTie && (lower & 1n) === 0n ? lower : lower + 1n;
}

/** The nearest value with a significand of `precision` bits and an exponent of at least `lowestExponent`. */
export function narrowed(value: BinaryFloat, precision: number, lowestExponent: number): BinaryFloat {
  const { significand, exponent } = value;
  const excess = Math.max(bitLength(significand) - precision, lowestExponent - exponent);
  return excess <= 0
    ? value
    : { significand: roundToInteger(significand, -excess), exponent: exponent + excess };
}

/** The same for a fraction. */
export function roundToBits(
  { numerator, denominator }: Fraction,
  precision: number,
  lowestExponent: number,
): BinaryFloat {
  const bits = Math.max(0, precision + 2 + bitLength(denominator) - bitLength(numerator));
  const scaled = shifted(numerator, bits);
  // One more bit stands for the remainder, so that what is just past a tie is not taken for one.
  const rest = scaled % denominator === 0n ? 0n : numerator < 0n ? -1n : 1n;
  const significand = ((scaled / denominator) << 1n) + rest;
  return narrowed({ significand, exponent: -bits - 1 }, precision, lowestExponent);
}
