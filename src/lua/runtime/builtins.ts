/** What the compiler may assume of library functions. */
import { LuaTable, type LuaFunction, type LuaValue } from './table.ts';

/** `any` is one value of a type that is not known until run time. */
export type StaticType = 'any' | 'boolean' | 'number' | 'string' | 'table' | 'function';

const resultTypes = new WeakMap<LuaFunction, StaticType>();

/** Promises that each of these functions always returns exactly one value, of this type. */
export function returning<Functions extends Record<string, LuaFunction>>(
  type: StaticType,
  functions: Functions,
): Functions {
  for (const builtin of Object.values(functions)) resultTypes.set(builtin, type);
  return functions;
}

export function resultTypeOf(builtin: LuaFunction): StaticType | undefined {
  return resultTypes.get(builtin);
}

/** V8's one shared copy of a string, which it compares by address, and which keeps no longer string alive. */
export function interned(text: string): string {
  return Object.keys({ [text]: 0 })[0];
}

export function readOnlyTable(members: Record<string, LuaValue>): LuaTable {
  const table = new LuaTable([], Object.entries(members).flat());
  table.isReadOnly = true;
  return table;
}
