// Turns a pattern's scripts into one Lua program that runs a whole batch of calls.
//
// A batch is a list of runs, and a run is the calls of one script that have the same `shared` arguments:
//
//   KEYS  every call's keys, in order
//   ARGV  for each run: script number, call count, stride, shared arguments, then each call's arguments.
//         When every call has the same arguments they are sent once, and the stride is 0.
//
// The reply has one element for each call: what its script returned, or its error.

import { createHash } from 'node:crypto';
import type { Argument } from './backend.ts';

interface ArgumentTypes {
  string: string;
  bytes: Uint8Array;
  number: number;
  numbers: readonly number[];
}

type CallArguments = Record<string, 'string' | 'bytes' | 'number'>;
type SharedArguments = Record<string, keyof ArgumentTypes>;
type Values<Types extends SharedArguments> = { readonly [Name in keyof Types]: ArgumentTypes[Types[Name]] };
type NoArguments = Record<never, never>;

export type Input = Readonly<Record<string, ArgumentTypes[keyof ArgumentTypes]>>;

interface Definition<Key extends string, Args extends CallArguments, Shared extends SharedArguments> {
  keys: readonly Key[];
  args?: Args;
  /** Arguments that many calls have in common, such as a handle's options. They are sent once for a run. */
  shared?: Shared;
  /** It changes nothing, so a lost reply is a plain failure rather than `OUTCOME_UNKNOWN`. */
  readOnly?: boolean;
  /**
   * Runs before a run's calls, whose keys are `KEYS[first_key]` to `KEYS[last_key]`. It sees the shared
   * arguments, and `lua` and `after` see its locals. An error here or in `after` fails the whole run.
   */
  before?: string;
  /** One call. It checks before it writes, since an error fails this call alone and undoes nothing. */
  lua: string;
  after?: string;
}

type AnyDefinition = Definition<string, CallArguments, SharedArguments>;

export interface Script<In = unknown> {
  readonly library: Library;
  readonly number: number;
  readonly keys: readonly string[];
  readonly args: readonly string[];
  readonly shared: readonly string[];
  readonly readOnly: boolean;
  /** Never set: it carries the type of a call's input. */
  readonly input?: In;
}

/**
 * Scripts that work on the same keys. Their calls share batches and keep their order.
 *
 * All Lua sees `now`, the server's time in milliseconds, which stands still for a batch. An error whose text
 * starts with `BADDATA ` is reported as `BAD_DATA`. Names that start with `_` are taken.
 *
 * @example
 * const leases = new Library(helpers);
 * const renew = leases.script({
 *   keys: ['lock'],
 *   args: { token: 'string', ttlMs: 'number' },
 *   lua: `if read_lease(lock).token ~= token then return 0 end
 *         write_lease(lock, token, now + ttlMs)
 *         return 1`,
 * });
 */
export class Library {
  readonly #helpers: readonly string[];
  readonly #definitions: AnyDefinition[] = [];
  #program: { source: string; sha: string } | undefined;

  /** `helpers` is Lua that every script of the library sees. */
  constructor(...helpers: string[]) {
    this.#helpers = helpers;
  }

  /** Each name in `keys`, `args` and `shared` is a Lua local and a property of a call's input. */
  script<
    const Key extends string,
    const Args extends CallArguments = NoArguments,
    const Shared extends SharedArguments = NoArguments,
  >(
    definition: Definition<Key, Args, Shared>,
  ): Script<Readonly<Record<Key, string>> & Values<Args & Shared>> {
    this.#program = undefined;
    return {
      library: this,
      number: this.#definitions.push(definition) - 1,
      keys: definition.keys,
      args: Object.keys(definition.args ?? {}),
      shared: Object.keys(definition.shared ?? {}),
      readOnly: definition.readOnly ?? false,
    };
  }

  get program(): { source: string; sha: string } {
    if (!this.#program) {
      const source = programLua(this.#helpers, this.#definitions);
      this.#program = { source, sha: createHash('sha1').update(source).digest('hex') };
    }
    return this.#program;
  }
}

/** Appends a run's keys to `command`, and its arguments to `args`. */
export function encodeRun(
  script: Script,
  calls: readonly { input: Input }[],
  command: Argument[],
  args: Argument[],
): void {
  const first = calls[0].input;
  let uniform = true;
  for (const { input } of calls) {
    for (const name of script.keys) command.push(input[name] as string);
    if (uniform && input !== first) for (const name of script.args) uniform &&= input[name] === first[name];
  }
  args.push(script.number, calls.length, uniform ? 0 : script.args.length);
  for (const name of script.shared) {
    const value = first[name];
    if (Array.isArray(value)) args.push(value.length, ...(value as number[]));
    else args.push(value as Argument);
  }
  for (let index = 0; index < (uniform ? 1 : calls.length); index++) {
    for (const name of script.args) args.push(calls[index].input[name] as Argument);
  }
}

export function shareArguments(script: Script, one: Input, other: Input): boolean {
  for (const name of script.shared) {
    const mine = one[name];
    const theirs = other[name];
    if (mine === theirs) continue;
    if (!Array.isArray(mine) || !Array.isArray(theirs) || mine.length !== theirs.length) return false;
    if (mine.some((value, index) => value !== theirs[index])) return false;
  }
  return true;
}

function readLua(type: keyof ArgumentTypes, position: string): string {
  return type === 'number' ? `ARGV[${position}] + 0` : `ARGV[${position}]`;
}

function sharedLua([name, type]: [string, keyof ArgumentTypes]): string {
  if (type !== 'numbers') return `_arg = _arg + 1 local ${name} = ${readLua(type, '_arg')}`;
  // The constructor reserves room, since Lua would otherwise grow the table three times for three numbers.
  return /* lua */ `
    local ${name}, _length = {nil, nil, nil, nil}, ARGV[_arg + 1] + 0
    for index = 1, _length do ${name}[index] = ARGV[_arg + 1 + index] + 0 end
    _arg = _arg + 1 + _length`;
}

function runLua({ keys, args = {}, shared = {}, before = '', lua, after = '' }: AnyDefinition): string {
  const types = Object.entries(args);
  return /* lua */ `
    ${Object.entries(shared).map(sharedLua).join('\n')}
    local first_key, last_key, _first_arg = _key + 1, _key + _count * ${keys.length}, _arg
    _key, _arg = last_key, _arg + (_count - 1) * _stride + ${types.length}
    _ok, _error = pcall(function()
      ${before}
      local function _call(_keys, _args)
        ${keys.map((name, index) => `local ${name} = KEYS[_keys + ${index}]`).join('\n')}
        ${types.map(([name, type], index) => `local ${name} = ${readLua(type, `_args + ${index + 1}`)}`).join('\n')}
        ${lua}
      end
      for index = 0, _count - 1 do
        local ok, reply = pcall(_call, first_key + index * ${keys.length}, _first_arg + index * _stride)
        if not ok then reply = type(reply) == 'table' and reply or {err = reply} end
        _replies[_done + index + 1] = reply or false
      end
      ${after}
    end)`;
}

function programLua(helpers: readonly string[], definitions: readonly AnyDefinition[]): string {
  return /* lua */ `
    local KEYS, ARGV, pcall = KEYS, ARGV, pcall
    local _time = redis.call('TIME')
    local now = _time[1] * 1000 + math.floor(_time[2] / 1000)
    ${helpers.join('\n')}
    local _replies, _done, _key, _arg = {}, 0, 0, 0
    while _arg < #ARGV do
      local _script, _count, _stride, _ok, _error = ARGV[_arg + 1], ARGV[_arg + 2] + 0, ARGV[_arg + 3] + 0
      _arg = _arg + 3
      ${definitions.map((definition, number) => `if _script == '${number}' then ${runLua(definition)}`).join('\nelse')}
      end
      if not _ok then
        for index = 1, _count do
          _replies[_done + index] = type(_error) == 'table' and _error or {err = _error}
        end
      end
      _done = _done + _count
    end
    return _replies`;
}
