/** Checks of a library function's arguments. Positions count from 1, as error messages do. */
import { ArgumentError } from '../runtime/errors.ts';
import { numberToString, toNumber, truncate } from '../runtime/numbers.ts';
import { LuaTable, typeName, type LuaFunction, type LuaValue } from '../runtime/table.ts';

/** How many values a library function can take or give, as in Lua. */
export const MAX_VALUES = 8000;

export function wrongType(position: number, expected: string, value: LuaValue): ArgumentError {
  return new ArgumentError(position, `${expected} expected, got ${typeName(value)}`);
}

/** Requires an argument to be there, even if nil. */
export function checkPresent(argumentCount: number, position: number): void {
  if (argumentCount < position) throw new ArgumentError(position, 'value expected');
}

export function checkNumber(value: LuaValue, position: number): number {
  const number = typeof value === 'number' ? value : toNumber(value);
  if (number === undefined) throw wrongType(position, 'number', value);
  return number;
}

/** A 64-bit integer, as positions in strings are. */
export function checkInteger(value: LuaValue, position: number, fallback?: number): number {
  if (typeof value === 'number' && (value | 0) === value) return value | 0;
  return value === undefined && fallback !== undefined ? fallback : truncate(checkNumber(value, position));
}

/** A 32-bit integer, as counts and positions in tables are. Larger numbers wrap. */
export function checkInt(value: LuaValue, position: number, fallback?: number): number {
  return checkInteger(value, position, fallback) | 0;
}

export function checkString(value: LuaValue, position: number): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number') return numberToString(value);
  throw wrongType(position, 'string', value);
}

export function checkTable(value: LuaValue, position: number): LuaTable {
  if (value instanceof LuaTable) return value;
  throw wrongType(position, 'table', value);
}

export function checkFunction(value: LuaValue, position: number): LuaFunction {
  if (typeof value === 'function') return value;
  throw wrongType(position, 'function', value);
}

export function checkOption(value: LuaValue, position: number, options: string[]): string {
  const option = checkString(value, position);
  if (!options.includes(option)) throw new ArgumentError(position, `invalid option '${option}'`);
  return option;
}

/** The part of a string that a C function would see. */
export function untilNul(text: string): string {
  const end = text.indexOf('\0');
  return end < 0 ? text : text.slice(0, end);
}
