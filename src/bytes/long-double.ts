/**
 * Redis adds floats in C's `long double`, which on x86-64 has a 64-bit significand. That is why 0.1 + 0.2
 * prints as 0.3 there, and the same arithmetic is needed to store the same text.
 */
import {
  bitLength,
  parseLiteral,
  roundToBits,
  roundToInteger,
  timesPowerOfTwo,
  type BinaryFloat,
  type Fraction,
} from './float-literal.ts';
import { parseInt64 } from './integer.ts';
import type { Slice } from './slice.ts';

/** A number is a safe integer or an infinity. */
export type LongDouble = BinaryFloat | number;

const PRECISION = 64;
const LOWEST_EXPONENT = -16445;
const OVERFLOW_EXPONENT = 16384;
const PRINTED_DECIMALS = 17;
const PRINT_SCALE = 10n ** BigInt(PRINTED_DECIMALS);

function nearest(value: Fraction): BinaryFloat | undefined {
  const rounded = roundToBits(value, PRECISION, LOWEST_EXPONENT);
  return rounded.exponent + bitLength(rounded.significand) > OVERFLOW_EXPONENT ? undefined : rounded;
}

function fractionOf(value: LongDouble): Fraction {
  return typeof value === 'number'
    ? { numerator: BigInt(value), denominator: 1n }
    : timesPowerOfTwo({ numerator: value.significand, denominator: 1n }, value.exponent);
}

export function isInfinite(value: LongDouble): boolean {
  return value === Infinity || value === -Infinity;
}

/** Undefined for anything malformed or out of range. */
export function parseLongDouble(literal: Slice): LongDouble | undefined {
  const integer = parseInt64(literal);
  if (typeof integer === 'number') return integer;
  const exact = parseLiteral(literal.text());
  if (exact === undefined || typeof exact === 'number') return exact;
  if (exact.numerator === 0n) return 0;
  const value = nearest(exact);
  return value?.significand === 0n ? undefined : value;
}

/** The sum to 17 decimals with no trailing zeros, or undefined when it is not finite. */
export function printSum(left: LongDouble, right: LongDouble): string | undefined {
  if (isInfinite(left) || isInfinite(right)) return undefined;
  if (typeof left === 'number' && typeof right === 'number' && Number.isSafeInteger(left + right)) {
    return String(left + right);
  }
  const a = fractionOf(left);
  const b = fractionOf(right);
  const sum = nearest({
    numerator: a.numerator * b.denominator + b.numerator * a.denominator,
    denominator: a.denominator * b.denominator,
  });
  if (!sum) return undefined;

  const { numerator, denominator } = fractionOf(sum);
  const scaled = roundToInteger({ numerator: numerator * PRINT_SCALE, denominator });
  const digits = String(scaled < 0n ? -scaled : scaled).padStart(PRINTED_DECIMALS + 1, '0');
  const decimals = digits.slice(-PRINTED_DECIMALS).replace(/0+$/, '');
  return `${scaled < 0n ? '-' : ''}${digits.slice(0, -PRINTED_DECIMALS)}${decimals && '.'}${decimals}`;
}
