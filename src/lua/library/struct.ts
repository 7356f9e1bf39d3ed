/** Packs and unpacks binary records. */
import { joined, spend } from '../runtime/budget.ts';
import { readOnlyTable, returning } from '../runtime/builtins.ts';
import { ArgumentError, LuaError } from '../runtime/errors.ts';
import { toNumber, truncate } from '../runtime/numbers.ts';
import type { LuaValue, Results } from '../runtime/table.ts';
import { textBetween } from '../runtime/text.ts';
import { checkInteger, checkNumber, checkString, MAX_VALUES, wrongType } from './arguments.ts';
import { floatFromBytes, floatToBytes, integerFromBytes, integerToBytes } from './bytes.ts';
import { fieldsOf, paddingBefore, type Field } from './struct-format.ts';

function checkField({ kind, text }: Field): void {
  spend(8);
  if (kind === 'fault') throw new LuaError(text);
  if (kind === 'unknown') throw new ArgumentError(1, `invalid format option '${text}'`);
}

function packField({ kind, size, isLittleEndian }: Field, value: LuaValue, position: number): string {
  if (kind === 'string') return `${checkString(value, position)}\0`;
  if (kind === 'chars') {
    const text = checkString(value, position);
    if (text.length < size) throw new ArgumentError(position + 1, 'string too short');
    return size === 0 ? text : textBetween(text, 0, size);
  }
  const number = checkNumber(value, position);
  if (kind === 'float') return floatToBytes(number, size, isLittleEndian);
  return integerToBytes(
    number >= 2 ** 63 ? Math.min(number, 2 ** 64) : truncate(number),
    size,
    isLittleEndian,
  );
}

/** `pack` reports a missing value as nil. */
function missingValue({ kind }: Field, position: number): ArgumentError {
  const error = wrongType(position, kind === 'string' || kind === 'chars' ? 'string' : 'number', undefined);
  error.argumentCount = position;
  return error;
}

function pack(...args: LuaValue[]): string {
  let packed = '';
  let position = 1;
  for (const field of fieldsOf(checkString(args[0], 1))) {
    checkField(field);
    if (field.boundary > 1) packed += '\0'.repeat(paddingBefore(field, packed.length));
    if (field.kind === 'pad') packed += '\0';
    else if (position < args.length) packed += packField(field, args[position], ++position);
    else throw missingValue(field, position + 1);
  }
  return joined(packed);
}

function checkRoom(dataLength: number, start: number, size: number): void {
  if (start < 0 || size < 0 || start + size > dataLength) throw new ArgumentError(2, 'data string too short');
}

function unpack(format: LuaValue, packed: LuaValue, start: LuaValue): Results {
  const fields = fieldsOf(checkString(format, 1));
  const data = checkString(packed, 2);
  const { length } = data;
  let at = checkInteger(start, 3, 1) - 1;
  if (at === -1) throw new ArgumentError(3, 'offset must be 1 or greater');
  if (format !== '') checkRoom(length, at, 0);
  const values: LuaValue[] = [];
  for (const field of fields) {
    checkField(field);
    const { kind, size, isLittleEndian } = field;
    const from = at + paddingBefore(field, at);
    checkRoom(length, from, size);
    at = from + size;
    if (values.length + 4 > MAX_VALUES) throw new LuaError('stack overflow (too many results)');
    if (kind === 'float') {
      values.push(floatFromBytes(data, from, size, isLittleEndian));
    } else if (kind === 'string') {
      at = data.indexOf('\0', from) + 1;
      if (at === 0) throw new LuaError('unfinished string in data');
      spend((at - from) >> 4);
      values.push(textBetween(data, from, at - 1));
    } else if (kind === 'chars') {
      if (size === 0) at += sizeFrom(values.pop(), length, from);
      values.push(textBetween(data, from, at));
    } else if (kind !== 'pad') {
      values.push(integerFromBytes(data, from, size, isLittleEndian, kind === 'signed'));
    }
  }
  values.push(at + 1);
  return values;
}

/** `c0` takes its size from the value before it. */
function sizeFrom(previous: LuaValue, dataLength: number, start: number): number {
  const number = toNumber(previous);
  if (number === undefined) throw new LuaError("format 'c0' needs a previous size");
  checkRoom(dataLength, start, truncate(number));
  return truncate(number);
}

function size(format: LuaValue): number {
  let total = 0;
  for (const field of fieldsOf(checkString(format, 1))) {
    if (field.kind === 'unknown' && /[a-z\d]/i.test(field.text)) continue;
    checkField(field);
    if (field.kind === 'string') throw new ArgumentError(1, "option 's' has no fixed size");
    if (field.kind === 'chars' && field.size === 0)
      throw new ArgumentError(1, "option 'c0' has no fixed size");
    total += paddingBefore(field, total) + field.size;
  }
  return total;
}

export const STRUCT_LIBRARY = readOnlyTable({
  unpack,
  ...returning('string', { pack }),
  ...returning('number', { size }),
});
