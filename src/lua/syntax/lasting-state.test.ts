import { expect, it } from 'vitest';
import { mayKeepValues } from './lasting-state.ts';
import { parse } from './parser.ts';

const mayKeep = (source: string) => mayKeepValues(parse(source, 'test').node);

it.each([
  'host.add("f", function(keys) local seen = {} seen[1] = keys end)',
  'local most, floor = 60 * 1000, math.floor local function f() return floor(most) end host.add("f", f)',
  'host.add{name = "f", callback = function() end, flags = {"no-writes"}}',
])('sees nowhere to keep a value in %s', (source) => {
  expect(mayKeep(source)).toBe(false);
});

it.each([
  'local kept = {} host.add("f", function(keys) kept[1] = keys end)',
  'local kept = nil or ({}) host.add("f", function(keys) kept[1] = keys end)',
  'local kept host.add("f", function(keys) kept = {kept, keys} end)',
  'local function f(keys) f = {f, keys} end host.add("f", f)',
  'do local kept = {} host.add("f", function(keys) kept[1] = keys end) end',
  'local function make() local kept = {} return function() return kept end end host.add("f", make())',
  'host.version:gsub(".", function() local kept = {} host.add("f", function() return kept end) end)',
  'host.version.gsub("a", ".", function() end)',
])('sees a place to keep a value in %s', (source) => {
  expect(mayKeep(source)).toBe(true);
});
