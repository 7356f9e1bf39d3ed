import { interned, keyword } from '../../bytes/keyword.ts';
import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import { failure, LONGEST_QUOTE, quoted, type CommandError } from '../errors.ts';
import {
  ALWAYS,
  command,
  type Args,
  type Declaration,
  type Family,
  type Flag,
  type Handler,
} from './command.ts';
import { findKeys, type KeySpec, type KeyUse } from './key-specs.ts';

/** Redis does not flag these as fast, though they are. */
const ALSO_QUICK = ['set', 'setex', 'psetex', 'lmove', 'rpoplpush', 'geodist'];

/** A declaration, with all that follows from it worked out once. */
export class Command {
  readonly id: number;
  /** In lower case, and `config|get` for a subcommand. */
  readonly name: string;
  readonly syntax: string;
  readonly group: string;
  readonly arity: number;
  readonly flags: readonly Flag[];
  readonly keys: readonly KeySpec[];
  readonly handler: Handler;
  readonly subcommands: Map<string, Command> | undefined;
  readonly isWrite: boolean;
  readonly needsMemory: boolean;
  /** It may store several items, so memory that runs out could stop it halfway. */
  readonly storesMany: boolean;
  /** It takes the same short time however much data there is. */
  readonly isQuick: boolean;
  readonly isNeverQueued: boolean;
  readonly isForSubscribers: boolean;
  readonly isForScripts: boolean;
  readonly refusal: string | undefined;
  private readonly declaredCategories: readonly (string | undefined)[];
  private knownCategories: readonly string[] | undefined = undefined;

  constructor(
    { syntax, spec, handler, subcommands }: Declaration,
    family: Family,
    all: Command[],
    parent?: Command,
  ) {
    const ownName = syntax.split(' ', 1)[0].toLowerCase();
    this.id = all.push(this) - 1;
    this.name = parent ? `${parent.name}|${ownName}` : ownName;
    this.syntax = parent ? `${parent.syntax} ${syntax}` : syntax;
    this.group = family.group;
    this.arity = spec.arity;
    this.flags = spec.flags;
    this.keys = spec.keys ?? [];
    // Its arity keeps a container with no handler from running.
    this.handler = handler!;
    this.isWrite = this.has('write');
    this.needsMemory = this.has('denyoom');
    this.storesMany = this.needsMemory && syntax.includes('...');
    this.isQuick = this.has('fast') || ALSO_QUICK.includes(this.name);
    this.isNeverQueued = spec.isNeverQueued ?? false;
    this.isForSubscribers = spec.isForSubscribers ?? false;
    this.isForScripts = !this.has('noscript');
    this.refusal = spec.refusal;
    this.declaredCategories = handler ? [family.category, ...(spec.categories ?? [])] : [];
    this.subcommands = subcommands.length === 0 ? undefined : new Map();
    const needsHelp = this.subcommands && !subcommands.some((one) => one.syntax === 'HELP');
    for (const declaration of needsHelp ? [...subcommands, helpFor(this, spec.categories)] : subcommands) {
      const subcommand = new Command(declaration, family, all, this);
      this.subcommands!.set(subcommand.name.slice(this.name.length + 1), subcommand);
    }
  }

  /** Its ACL categories, without the `@`. */
  get categories(): readonly string[] {
    return (this.knownCategories ??= this.findCategories());
  }

  has(flag: Flag): boolean {
    return this.flags.includes(flag);
  }

  accepts(wordCount: number): boolean {
    return this.arity < 0 ? wordCount >= -this.arity : wordCount === this.arity;
  }

  /** Each key's index with what this call does to it, or undefined if the words are malformed. */
  keysIn(args: Args): [index: number, use: KeyUse][] | undefined {
    const found: [number, KeyUse][] = [];
    for (const spec of this.keys) {
      if (spec.use === 'not_key') continue;
      const indexes = findKeys(spec, args);
      if (!indexes) return undefined;
      const use = spec.useIn?.(args) ?? spec.use;
      for (const index of indexes) found.push([index, use]);
    }
    return found;
  }

  private findCategories(): string[] {
    const implied = [
      this.isWrite && 'write',
      this.has('readonly') && this.group !== 'scripting' && 'read',
      this.has('admin') && 'admin',
      this.has('admin') && 'dangerous',
      this.has('pubsub') && 'pubsub',
      this.has('blocking') && 'blocking',
      this.has('fast') ? 'fast' : 'slow',
    ];
    return CATEGORIES.filter((name) => implied.includes(name) || this.declaredCategories.includes(name));
  }
}

export const CATEGORIES: readonly string[] =
  'keyspace read write set sortedset list hash string bitmap hyperloglog geo stream pubsub admin fast slow blocking dangerous connection transaction scripting'.split(
    ' ',
  );

function helpFor(parent: Command, categories: readonly string[] | undefined): Declaration {
  return command('HELP', { arity: 2, flags: ALWAYS, categories }, (_ctx, _args, reply) => {
    const lines = [...parent.subcommands!.values()].map(({ syntax }) =>
      syntax.slice(parent.syntax.length + 1),
    );
    reply.array(lines.length + 1);
    reply.status(`${parent.syntax} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:`);
    for (const line of lines) reply.status(line);
  });
}

export class CommandTable {
  /** Subcommands included, by id. */
  readonly all: Command[] = [];
  readonly byName = new Map<string, Command>();

  /** Spellings that were used lately, which spare a lookup the folding of case and the Map. */
  private readonly recent = Array.from({ length: 256 }, () => ({
    spelling: EMPTY_SLICE,
    command: undefined as Command | undefined,
  }));

  constructor(families: readonly Family[]) {
    for (const family of families) {
      for (const declaration of family.commands) {
        const entry = new Command(declaration, family, this.all);
        this.byName.set(interned(entry.name), entry);
      }
    }
  }

  /** The command, or the subcommand, that these words call. */
  find(args: Args): Command | undefined {
    const found = this.spelt(args[0]);
    return found?.subcommands && args.length > 1 ? found.subcommands.get(keyword(args[1])) : found;
  }

  /** Takes a name such as `get` or `config|get`. */
  named(name: Slice): Command | undefined {
    const [parent, child, extra] = keyword(name).split('|');
    const found = extra === undefined ? this.byName.get(parent) : undefined;
    return child === undefined ? found : found?.subcommands?.get(child);
  }

  inCategory(category: string): Command[] {
    return this.all.filter((one) => one.categories.includes(category));
  }

  /** The error for words that `find` did not know. */
  unknown(args: Args): CommandError {
    const parent = this.byName.get(keyword(args[0]));
    if (parent) return failure(`unknown subcommand '${quoted(args[1])}'. Try ${parent.syntax} HELP.`);
    let shown = '';
    for (let index = 1; index < args.length && shown.length < LONGEST_QUOTE; index++) {
      shown += `'${quoted(args[index], LONGEST_QUOTE - shown.length)}' `;
    }
    return failure(`unknown command '${quoted(args[0])}', with args beginning with: ${shown}`);
  }

  private spelt(name: Slice): Command | undefined {
    const { length } = name;
    if (length < 2) return undefined;
    const recent =
      this.recent[(name.at(0) * 31 + name.at(1) * 11 + name.at(length - 2) * 5 + length * 41) & 0xff];
    if (recent.spelling.equals(name)) return recent.command;
    const command = this.byName.get(keyword(name));
    if (command) Object.assign(recent, { spelling: name.clone(), command });
    return command;
  }
}
