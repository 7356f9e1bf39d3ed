/**
 * Redis reads a float in hexadecimal, and a bound that spaces lead. Valkey refuses both, even in an AOF or from
 * its primary, and skips the write. So such a word is respelled where it stands, before the command is journaled.
 */
import { formatDouble } from '../../bytes/double.ts';
import { Slice } from '../../bytes/slice.ts';
import { double } from './arguments.ts';
import type { Args } from './command.ts';

const X = 0x78;

/** For a literal that has been read as a float, where an `x` can only follow `0` or a sign and `0`. */
export function isHexadecimal(literal: Slice): boolean {
  return literal.length > 2 && ((literal.at(1) | 0x20) === X || (literal.at(2) | 0x20) === X);
}

export function respell(args: Args, index: number, value: number, prefix = ''): void {
  (args as Slice[])[index] = Slice.fromText(prefix + formatDouble(value));
}

/** `double` for a command that may be journaled as it came. */
export function portableDouble(args: Args, index: number, complaint?: string): number {
  const value = double(args[index], complaint);
  if (isHexadecimal(args[index])) respell(args, index, value);
  return value;
}
