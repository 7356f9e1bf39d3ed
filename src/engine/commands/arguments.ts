/** Readers for the arguments that many commands share. Each throws Redis's own error for a bad one. */
import { parseDouble } from '../../bytes/double.ts';
import { parseInt64, type Int64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import { parseLongDouble, type LongDouble } from '../../bytes/long-double.ts';
import type { Slice } from '../../bytes/slice.ts';
import { failure, syntaxError } from '../errors.ts';

const NOT_AN_INTEGER = 'value is not an integer or out of range';
const NOT_A_FLOAT = 'value is not a valid float';

export function exactInteger(arg: Slice, complaint = NOT_AN_INTEGER): Int64 {
  const value = parseInt64(arg);
  if (value === undefined) throw failure(complaint);
  return value;
}

/** A 64-bit integer used as an index or a count, where rounding past 2^53 makes no difference. */
export function integer(arg: Slice, complaint?: string): number {
  return Number(exactInteger(arg, complaint));
}

/** The one complaint is also for a word that is no integer. */
export function integerAtLeast(arg: Slice, lowest: number, complaint: string): number {
  const value = integer(arg, complaint);
  if (value < lowest) throw failure(complaint);
  return value;
}

export function integerBetween(arg: Slice, lowest: Int64, highest: Int64): number {
  const value = exactInteger(arg);
  if (value < lowest || value > highest) {
    throw failure(`value is out of range, value must between ${lowest} and ${highest}`);
  }
  return Number(value);
}

export function nonNegative(arg: Slice): number {
  return integerAtLeast(arg, 0, 'value is out of range, must be positive');
}

export function double(arg: Slice, complaint = NOT_A_FLOAT): number {
  const value = parseDouble(arg);
  if (value === undefined) throw failure(complaint);
  return value;
}

export function longDouble(arg: Slice, complaint = NOT_A_FLOAT): LongDouble {
  const value = parseLongDouble(arg);
  if (value === undefined) throw failure(complaint);
  return value;
}

/** Returns true for the first word and false for the second. */
export function either(arg: Slice, first: string, second: string): boolean {
  const word = keyword(arg);
  if (word !== first && word !== second) throw syntaxError();
  return word === first;
}

/** A blocking command's timeout, given in seconds. */
export function timeoutMs(arg: Slice, nowMs: number): number {
  const exactMs = double(arg, 'timeout is not a float or out of range') * 1000;
  if (exactMs + nowMs >= 2 ** 63) throw failure('timeout is out of range');
  if (exactMs <= -1) throw failure('timeout is negative');
  return Math.ceil(exactMs);
}

/** A timeout that is given in whole milliseconds. */
export function wholeTimeoutMs(arg: Slice, nowMs: number): number {
  const value = integer(arg, 'timeout is not an integer or out of range');
  if (value < 0) throw failure('timeout is negative');
  if (value + nowMs >= 2 ** 63) throw failure('timeout is out of range');
  return value;
}

export interface Span {
  readonly from: number;
  readonly count: number;
}

/** The items between two inclusive indexes, of which a negative one counts from the end. */
export function spanBetween(first: number, last: number, size: number): Span {
  const from = Math.min(first < 0 ? Math.max(size + first, 0) : first, size);
  const to = Math.min(last < 0 ? size + last : last, size - 1);
  return { from: from | 0, count: Math.max(to - from + 1, 0) | 0 };
}
