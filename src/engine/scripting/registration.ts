/** Reads the arguments of `redis.register_function`. */
import { LuaTable, reserve, toText, untilNul, type LuaFunction, type LuaValue } from '../../lua/index.ts';
import { apiError } from './bridge.ts';
import { asFlag, SCRIPT_FLAGS, type ScriptFlag } from './header.ts';
import type { Program } from './runner.ts';

export interface LibraryFunction extends Program {
  readonly flags: readonly ScriptFlag[];
  readonly description: string | undefined;
}

type Registration = Omit<LibraryFunction, 'keepsData'>;

export const BAD_NAME =
  'Library names can only contain letters, numbers, or underscores(_) and must be at least one character long';

export function isValidName(name: string): boolean {
  return name !== '' && !/\W/.test(name);
}

function keywordOf(value: LuaValue): string | undefined {
  const text = toText(value);
  return text && untilNul(text.slice(0, 64)).toLowerCase();
}

function readFlags(list: LuaValue): ScriptFlag[] {
  if (!(list instanceof LuaTable)) {
    throw apiError('flags argument to redis.register_function must be a table representing function flags');
  }
  const given = new Set<ScriptFlag>();
  for (const item of list.array) {
    if (item === undefined) break;
    const flag = asFlag(keywordOf(item) ?? '');
    if (!flag) throw apiError('unknown flag given');
    given.add(flag);
  }
  return SCRIPT_FLAGS.filter((flag) => given.has(flag));
}

function readText(value: LuaValue, complaint: string): string {
  const text = toText(value);
  if (text === undefined) throw apiError(`${complaint} redis.register_function must be a string`);
  reserve(text.length);
  return text;
}

function readCallback(value: LuaValue, complaint: string): LuaFunction {
  if (typeof value !== 'function') throw apiError(`${complaint} redis.register_function must be a function`);
  return value;
}

function readNamed(table: LuaValue): Registration {
  if (!(table instanceof LuaTable)) {
    throw apiError(
      'calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).',
    );
  }
  let name: string | undefined;
  let description: string | undefined;
  let run: LuaFunction | undefined;
  let flags: ScriptFlag[] = [];
  for (let cursor = 0; (cursor = table.advance(cursor)) !== 0;) {
    const [key, value] = [keywordOf(table.keyAt(cursor)), table.valueAt(cursor)];
    if (key === undefined)
      throw apiError('named argument key given to redis.register_function is not a string');
    if (key === 'function_name') name = readText(value, 'function_name argument given to');
    else if (key === 'description') description = readText(value, 'description argument given to');
    else if (key === 'callback') run = readCallback(value, 'callback argument given to');
    else if (key === 'flags') flags = readFlags(value);
    else throw apiError('unknown argument given to redis.register_function');
  }
  if (name === undefined) throw apiError('redis.register_function must get a function name argument');
  if (!run) throw apiError('redis.register_function must get a callback argument');
  return { name, flags, run, description };
}

function readPositional([name, callback]: LuaValue[]): Registration {
  return {
    name: readText(name, 'first argument to'),
    flags: [],
    run: readCallback(callback, 'second argument to'),
    description: undefined,
  };
}

export function readRegistration(args: LuaValue[], keepsData: boolean): LibraryFunction {
  if (args.length < 1 || args.length > 2)
    throw apiError('wrong number of arguments to redis.register_function');
  const { name, flags, run, description } = args.length === 1 ? readNamed(args[0]) : readPositional(args);
  if (!isValidName(name)) throw apiError(BAD_NAME);
  // A Lua function takes its `this` for a count of tail calls, so it must not be called as a method.
  return { name, flags, keepsData, run: (keys, values) => run(keys, values), description };
}
