/**
 * Redis adds floats in C's `long double`, which on x86-64 has a 64-bit significand. That is why 0.1 + 0.2
 * prints as 0.3 there, and the same arithmetic is needed to store the same text.
 */
import {
  bitLength,
  narrowed,
  parseLiteral,
  roundToBits,
  roundToInteger,
  shifted,
  type BinaryFloat,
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

function isTooLarge({ significand, exponent }: BinaryFloat): boolean {
  return exponent >= OVERFLOW_EXPONENT - PRECISION && exponent + bitLength(significand) > OVERFLOW_EXPONENT;
}

function binaryOf(value: LongDouble): BinaryFloat {
  return typeof value === 'number' ? { significand: BigInt(value), exponent: 0 } : value;
}

function exactSum(left: BinaryFloat, right: BinaryFloat): BinaryFloat {
  if (left.exponent < right.exponent) return exactSum(right, left);
  const significand = shifted(left.significand, left.exponent - right.exponent) + right.significand;
  return { significand, exponent: right.exponent };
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
  const value = roundToBits(exact, PRECISION, LOWEST_EXPONENT);
  return value.significand === 0n || isTooLarge(value) ? undefined : value;
}

/** The sum to 17 decimals with no trailing zeros, or undefined when it is not finite. */
export function printSum(left: LongDouble, right: LongDouble): string | undefined {
  if (isInfinite(left) || isInfinite(right)) return undefined;
  if (typeof left === 'number' && typeof right === 'number' && Number.isSafeInteger(left + right)) {
    return String(left + right);
  }
  const sum = narrowed(exactSum(binaryOf(left), binaryOf(right)), PRECISION, LOWEST_EXPONENT);
  if (isTooLarge(sum)) return undefined;

  const scaled = roundToInteger(sum.significand * PRINT_SCALE, sum.exponent);
  const digits = String(scaled < 0n ? -scaled : scaled).padStart(PRINTED_DECIMALS + 1, '0');
  const pointAt = digits.length - PRINTED_DECIMALS;
  let end = digits.length;
  while (end > pointAt && digits[end - 1] === '0') end--;
  const decimals = end > pointAt ? `.${digits.slice(pointAt, end)}` : '';
  return `${scaled < 0n ? '-' : ''}${digits.slice(0, pointAt)}${decimals}`;
}
