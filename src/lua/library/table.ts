import { joined, spend } from '../runtime/budget.ts';
import { readOnlyTable, returning } from '../runtime/builtins.ts';
import { callFromLibrary, NO_VALUES } from '../runtime/calls.ts';
import { LuaError } from '../runtime/errors.ts';
import { toText } from '../runtime/operators.ts';
import { readOnlyError, typeName, type LuaTable, type LuaValue, type Results } from '../runtime/table.ts';
import { checkFunction, checkInt, checkString, checkTable } from './arguments.ts';
import { sort } from './sort.ts';

function writable(table: LuaTable): LuaTable {
  if (table.isReadOnly) throw readOnlyError(0);
  return table;
}

function insert(subject: LuaValue, second: LuaValue, third: LuaValue): Results {
  const table = checkTable(subject, 1);
  if (arguments.length === 2) writable(table).set(table.length() + 1, second);
  else if (arguments.length === 3) insertAt(table, checkInt(second, 2), third);
  else throw new LuaError("wrong number of arguments to 'insert'");
  return NO_VALUES;
}

function insertAt(table: LuaTable, position: number, value: LuaValue): void {
  for (let key = writable(table).length(); key >= position; key--) {
    spend(1);
    table.set(key + 1, table.get(key));
  }
  table.set(position, value);
}

function remove(subject: LuaValue, which: LuaValue): Results {
  const table = checkTable(subject, 1);
  const length = table.length();
  const position = checkInt(which, 2, length);
  if (position < 1 || position > length) return NO_VALUES;
  const { array } = writable(table);
  const removed = array[position - 1];
  spend((length - position) >> 2);
  for (let at = position; at < length; at++) array[at - 1] = array[at];
  table.set(length, undefined);
  return removed;
}

function concat(subject: LuaValue, between: LuaValue, from: LuaValue, to: LuaValue): string {
  const separator = checkString(between ?? '', 2);
  const table = checkTable(subject, 1);
  const start = checkInt(from, 3, 1);
  const end = checkInt(to, 4, table.length());
  let text = '';
  for (let key = start; key <= end; key++) {
    spend(2);
    const value = table.get(key);
    const piece = toText(value);
    if (piece === undefined) {
      throw new LuaError(`invalid value (${typeName(value)}) at index ${key} in table for 'concat'`);
    }
    text += key < end ? piece + separator : piece;
  }
  return joined(text);
}

function maxn(subject: LuaValue): number {
  const table = checkTable(subject, 1);
  let highest = 0;
  for (let cursor = 0; (cursor = table.advance(cursor)) !== 0;) {
    spend(1);
    const key = table.keyAt(cursor);
    if (typeof key === 'number' && key > highest) highest = key;
  }
  return highest;
}

export const TABLE_LIBRARY = readOnlyTable({
  insert,
  remove,
  ...returning('string', { concat }),
  ...returning('number', { maxn, getn: (table) => checkTable(table, 1).length() }),
  sort(subject, comparator) {
    const table = checkTable(subject, 1);
    sort(table, comparator === undefined ? undefined : checkFunction(comparator, 2));
    return NO_VALUES;
  },
  setn(table) {
    checkTable(table, 1);
    throw new LuaError("'setn' is obsolete");
  },
  foreach(subject, visitor) {
    const [table, visit] = [checkTable(subject, 1), checkFunction(visitor, 2)];
    for (let cursor = 0; (cursor = table.advance(cursor)) !== 0;) {
      const result = callFromLibrary(visit, [table.keyAt(cursor), table.valueAt(cursor)]);
      if (result !== undefined) return result;
    }
    return NO_VALUES;
  },
  foreachi(subject, visitor) {
    const [table, visit] = [checkTable(subject, 1), checkFunction(visitor, 2)];
    for (let key = 1, length = table.length(); key <= length; key++) {
      const result = callFromLibrary(visit, [key, table.get(key)]);
      if (result !== undefined) return result;
    }
    return NO_VALUES;
  },
});
