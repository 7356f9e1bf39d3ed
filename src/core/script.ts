// A pattern's scripts, and how their calls are put into a command. program.ts has the Lua that takes them out.

import type { Argument } from './backend.ts';
import { batchProgram, loneProgram, type Program } from './program.ts';

interface ArgumentTypes {
  string: string;
  /** Text is sent as UTF-8. */
  bytes: Uint8Array | string;
  number: number;
}

export type Arguments = Record<string, keyof ArgumentTypes>;
type Values<Types extends Arguments> = { readonly [Name in keyof Types]: ArgumentTypes[Types[Name]] };
type NoArguments = Record<never, never>;

/** A call's keys and arguments by name. It may hold other things too, for the call's reader. */
export type Input = Readonly<Record<string, unknown>> & { readonly shared?: Values<Arguments> };

type InputOf<Key extends string, Args extends Arguments, Shared extends Arguments> = Readonly<
  Record<Key, string>
> &
  Values<Args> &
  (keyof Shared extends never ? unknown : { readonly shared: Values<Shared> });

interface Definition<
  Key extends string,
  Args extends Arguments,
  Shared extends Arguments,
  SharedKey extends string = string,
> {
  keys: readonly Key[];
  /**
   * For an object with many keys: more of them, named in `shared`. All the script's keys are then sent once for a
   * run, and are fields of the table `keys`, which the library's helpers see too.
   */
  sharedKeys?: readonly SharedKey[];
  /**
   * With `sharedKeys`: `lua` runs once for a whole run. Each of `args` is an array with an element for each call,
   * and it returns an array of their replies. An error fails them all.
   */
  bulk?: boolean;
  args?: Args;
  /** Arguments that many calls have in common, such as a handle's options. They are sent once for a run. */
  shared?: Shared;
  /** It changes nothing, so a lost reply is a plain failure rather than `OUTCOME_UNKNOWN`. */
  readOnly?: boolean;
  /**
   * Its input carries an identity (an order, a lease, a draw), and a repeat changes nothing more and gives the same
   * answer. So it is sent again when its reply is lost, for as long as its deadline allows.
   */
  repeatable?: boolean;
  /** It is answered only once the store's `replicas` have it, and the state that it saw. It needs a key. */
  confirmed?: boolean;
  /**
   * Equal calls in a batch become one, whose Lua sees how many there were as `times`. They all get its reply,
   * and each reader is told its call's place among them.
   */
  merges?: boolean;
  /**
   * For a costly read: how many of a batch's 128 places one call takes. Smaller batches overlap, so the server
   * works on one while this process reads the reply to another.
   */
  weigh?: (args: Values<Args>) => number;
  /** Declares locals that the calls of a run have in common. It sees the shared arguments, and must not fail. */
  locals?: string;
  /**
   * One call. It checks before it writes, since an error fails this call alone and undoes nothing.
   * It reads each key before its first write and touches none that it has deleted: while a Cluster moves their
   * slot, that is an error. All its keys share a hash tag.
   * Its first key is `KEYS[key_index]`, and the run's last is `KEYS[last_key]`.
   */
  lua: string;
}

export type AnyDefinition = Omit<Definition<string, Arguments, Arguments>, 'weigh'>;

export interface Script<In = unknown> {
  readonly library: Library;
  readonly number: number;
  readonly keys: readonly string[];
  readonly sharedKeys: readonly string[] | undefined;
  readonly args: readonly string[];
  readonly shared: readonly string[];
  readonly readOnly: boolean;
  readonly repeatable: boolean;
  readonly confirmed: boolean;
  readonly merges: boolean;
  readonly weigh: ((input: never) => number) | undefined;
  /** The plain command that answers a run of its calls on one key. */
  readonly command: string | undefined;
  /** Never set: it carries the type of a call's input. */
  readonly input?: In;
}

/**
 * Scripts that work on the same keys. Their calls share batches and keep their order.
 *
 * All Lua sees `call`, which is `redis.call`, and `now`, the server's time in milliseconds, which stands still
 * for a batch. An error whose text starts with `BADDATA ` is reported as `BAD_DATA`.
 * Names that start with `_` are taken.
 *
 * @example
 * const leases = new Library([helpers], { irreplaceable: true });
 * const renew = leases.script({
 *   keys: ['lock'],
 *   args: { token: 'string', ttlMs: 'number' },
 *   lua: `if read_lease(lock).token ~= token then return 0 end
 *         write_lease(lock, token, now + ttlMs)
 *         return 1`,
 * });
 */
export class Library {
  readonly isIrreplaceable: boolean;
  readonly #helpers: readonly string[];
  readonly #definitions: AnyDefinition[] = [];
  readonly #lonePrograms: (Program | undefined)[] = [];
  #program: Program | undefined;

  /**
   * `helpers` is Lua that every script of the library sees. If its keys are `irreplaceable`, its calls are refused
   * on a server that may evict any key, unless the store allows that.
   */
  constructor(helpers: readonly string[], { irreplaceable = false } = {}) {
    this.isIrreplaceable = irreplaceable;
    this.#helpers = helpers;
  }

  /** Each name is a Lua local, and a property of a call's input or of that input's `shared`. */
  script<
    const Key extends string,
    const Args extends Arguments = NoArguments,
    const Shared extends Arguments = NoArguments,
    const SharedKey extends string = never,
  >(
    definition: Definition<Key, Args, Shared, SharedKey>,
  ): Script<InputOf<Key, Args, Shared & Record<SharedKey, 'string'>>> {
    this.#program = undefined;
    return {
      library: this,
      number: this.#definitions.push(definition) - 1,
      keys: definition.keys,
      sharedKeys: definition.sharedKeys,
      args: Object.keys(definition.args ?? {}),
      shared: Object.keys(definition.shared ?? {}),
      readOnly: definition.readOnly ?? false,
      repeatable: definition.repeatable ?? false,
      confirmed: definition.confirmed ?? false,
      merges: definition.merges ?? false,
      weigh: definition.weigh,
      command: undefined,
    };
  }

  /**
   * A read that needs no Lua: `command` takes a key and any number of `args`, and answers each with one element.
   * It keeps its order among the scripts, and a batch that holds only such reads of one key is sent as that command.
   * Any other batch runs `lua`, if there is a cheaper way to do one call. The reader then meets both kinds of reply.
   *
   * @example
   * const scoreOf = library.read({ command: 'ZMSCORE', key: 'board', args: { player: 'string' } });
   */
  read<const Key extends string, const Args extends Arguments>(definition: {
    command: string;
    key: Key;
    args: Args;
    lua?: string;
  }): Script<InputOf<Key, Args, NoArguments>> {
    const { command, key, args } = definition;
    const lua = definition.lua ?? `return call('${command}', ${[key, ...Object.keys(args)].join(', ')})[1]`;
    return { ...this.script({ keys: [key], args, readOnly: true, lua }), command };
  }

  /** Runs any batch. */
  get program(): Program {
    return (this.#program ??= batchProgram(this.#helpers, this.#definitions));
  }

  /** Runs a batch of one call. */
  loneProgram({ number }: Script): Program {
    return (this.#lonePrograms[number] ??= loneProgram(this.#helpers, this.#definitions[number]));
  }
}

/** Appends the keys of a lone call to `command`, then its arguments. Returns how many keys it has. */
export function encodeLone(script: Script, input: Input, times: number, command: Argument[]): number {
  const { keys, sharedKeys } = script;
  for (const name of keys) command.push(input[name] as string);
  if (sharedKeys) for (const name of sharedKeys) command.push(input.shared![name]);
  for (const name of script.shared) command.push(input.shared![name]);
  for (const name of script.args) command.push(input[name] as Argument);
  if (script.merges) command.push(times);
  return keys.length + (sharedKeys?.length ?? 0);
}

/** Appends a run's keys to `command`, and its arguments to `args`. */
export function encodeRun(
  script: Script,
  calls: readonly { input: Input; times: number }[],
  command: Argument[],
  args: Argument[],
): void {
  const first = calls[0];
  const { sharedKeys } = script;
  if (sharedKeys) {
    for (const name of script.keys) command.push(first.input[name] as string);
    for (const name of sharedKeys) command.push(first.input.shared![name]);
  }
  let uniform = true;
  for (const { input, times } of calls) {
    if (!sharedKeys) for (const name of script.keys) command.push(input[name] as string);
    uniform &&= times === first.times && agree(script.args, input, first.input);
  }
  args.push(script.number, calls.length, uniform ? 0 : script.args.length + Number(script.merges));
  for (const name of script.shared) args.push(first.input.shared![name]);
  for (let index = 0; index < (uniform ? 1 : calls.length); index++) {
    for (const name of script.args) args.push(calls[index].input[name] as Argument);
    if (script.merges) args.push(calls[index].times);
  }
}

export function canShareRun(script: Script, one: Input, other: Input): boolean {
  const { keys, sharedKeys } = script;
  if (sharedKeys && !agree(keys, one, other)) return false;
  if (one.shared === other.shared) return true;
  return (
    agree(script.shared, one.shared!, other.shared!) &&
    (!sharedKeys || agree(sharedKeys, one.shared!, other.shared!))
  );
}

export function canMerge(script: Script, one: Input, other: Input): boolean {
  return (
    script.merges &&
    agree(script.keys, one, other) &&
    agree(script.args, one, other) &&
    canShareRun(script, one, other)
  );
}

function agree(names: readonly string[], one: Input, other: Input): boolean {
  for (const name of names) if (one[name] !== other[name]) return false;
  return true;
}
