import { readOnlyTable, returning } from '../runtime/builtins.ts';
import { ArgumentError } from '../runtime/errors.ts';
import type { LuaFunction, LuaTable, LuaValue } from '../runtime/table.ts';
import { checkInt, checkOption, checkString } from './arguments.ts';
import { decodeJson } from './json-decode.ts';
import { encodeJson } from './json-encode.ts';
import { JSON_NULL, JsonSettings } from './json-settings.ts';

/** Changes one setting unless given nil, and returns its value. */
type Setting = (value: LuaValue, position: number) => LuaValue;
type KeyOf<Type> = {
  [Key in keyof JsonSettings]: JsonSettings[Key] extends Type ? Key : never;
}[keyof JsonSettings];

const MAX_INT = 2 ** 31 - 1;

function configurer(...settings: Setting[]): LuaFunction {
  return (...args) => {
    if (args.length > settings.length)
      throw new ArgumentError(settings.length + 1, 'found too many arguments');
    return settings.map((setting, at) => setting(args[at], at + 1));
  };
}

function onlyArgument(args: LuaValue[]): LuaValue {
  if (args.length !== 1) throw new ArgumentError(1, 'expected 1 argument');
  return args[0];
}

/** Each copy of the library has its own settings, which last from one script to the next. */
export function createJsonLibrary(): LuaTable {
  const settings = new JsonSettings();

  function integer(key: KeyOf<number>, lowest: number, highest: number): Setting {
    return (value, position) => {
      const number = checkInt(value, position, settings[key]);
      if (number < lowest || number > highest) {
        throw new ArgumentError(1, `expected integer between ${lowest} and ${highest}`);
      }
      return (settings[key] = number);
    };
  }

  function toggle(key: KeyOf<boolean | string>, ...otherOptions: string[]): Setting {
    return (value, position) => {
      if (value === undefined || typeof value === 'boolean') return (settings[key] = value ?? settings[key]);
      const option = checkOption(value, position, ['off', 'on', ...otherOptions]);
      return (settings[key] = otherOptions.includes(option) ? option : option === 'on');
    };
  }

  return readOnlyTable({
    ...returning('string', { encode: (...args) => encodeJson(onlyArgument(args), settings) }),
    ...returning('any', { decode: (...args) => decodeJson(checkString(onlyArgument(args), 1), settings) }),
    encode_sparse_array: configurer(
      toggle('convertsSparse'),
      integer('sparseRatio', 0, MAX_INT),
      integer('sparseSafe', 0, MAX_INT),
    ),
    encode_max_depth: configurer(integer('encodeMaxDepth', 1, MAX_INT)),
    decode_max_depth: configurer(integer('decodeMaxDepth', 1, MAX_INT)),
    encode_number_precision: configurer(integer('numberPrecision', 1, 14)),
    encode_keep_buffer: configurer(toggle('keepsBuffer')),
    encode_invalid_numbers: configurer(toggle('encodesInvalidNumbers', 'null')),
    decode_invalid_numbers: configurer(toggle('decodesInvalidNumbers')),
    new: () => Object.assign(createJsonLibrary(), { isReadOnly: false }),
    null: JSON_NULL,
    _NAME: 'cjson',
    _VERSION: '2.1.0',
  });
}
