import { readOnlyTable } from './builtins.ts';
import type { LuaFunction, LuaTable, LuaValue } from './table.ts';

export interface EnvironmentOptions {
  /** Globals whose values the host changes between runs. The compiler takes every other for a constant. */
  variables?: string[];
  /** Runs as the `__index` of the globals. */
  onMissing?: LuaFunction;
}

/** The global variables of a set of chunks. Lua code can read them and never change them. */
export class Environment {
  readonly globals: LuaTable;

  private readonly variableSlots = new Map<string, number>();

  constructor(members: Record<string, LuaValue>, { variables = [], onMissing }: EnvironmentOptions = {}) {
    this.globals = readOnlyTable({ _G: undefined, ...members });
    this.globals.entries[1] = this.globals;
    if (onMissing) this.globals.metatable = readOnlyTable({ __index: onMissing });

    for (const name of variables) this.variableSlots.set(name, -this.globals.cursorOf(name));
  }

  /** Where in `globals.entries` a variable's value lies. The host changes it there. */
  slotOf(name: string): number | undefined {
    return this.variableSlots.get(name);
  }
}
