import fc from 'fast-check';
import { expect, it } from 'vitest';
import { LuaTable, type LuaValue } from './table.ts';

const key = fc.oneof(
  fc.integer({ min: -2, max: 24 }),
  fc.constantFrom<LuaValue>(1.5, true, false, ...'abcdefghijkl1'.split('')),
);
const writes = fc.array(fc.tuple(key, fc.option(fc.nat(9), { nil: undefined, freq: 3 })), {
  maxLength: 300,
  size: 'max',
});

function contents(table: LuaTable, visit?: (name: LuaValue) => void) {
  const pairs: [LuaValue, LuaValue][] = [];
  for (let cursor = table.advance(0); cursor !== 0;) {
    const current = table.keyAt(cursor);
    pairs.push([current, table.valueAt(cursor)]);
    visit?.(current);
    cursor = table.advance(table.cursorOf(current));
  }
  return pairs;
}

it('behaves as a map, with a length that is a border', () => {
  fc.assert(
    fc.property(writes, (steps) => {
      const table = new LuaTable();
      const model = new Map<LuaValue, LuaValue>();
      for (const [name, value] of steps) {
        table.set(name, value);
        if (value === undefined) model.delete(name);
        else model.set(name, value);
        expect(table.get(name)).toBe(value);
        const length = table.length();
        expect((length === 0 || model.has(length)) && !model.has(length + 1)).toBe(true);
      }
      const visited = contents(table, (name) => table.set(name, undefined));
      expect(visited).toHaveLength(model.size);
      expect(new Map(visited)).toEqual(model);
      expect(contents(table)).toEqual([]);
    }),
    { seed: 1 },
  );
});

it('stays small while keys come and go', () => {
  const table = new LuaTable();
  for (let count = 0; count < 10_000; count++) {
    table.set(`key${count}`, 1);
    table.set(`key${count - 20}`, undefined);
  }
  expect(contents(table)).toHaveLength(20);
  expect(table.entries.length).toBeLessThan(300);
});
