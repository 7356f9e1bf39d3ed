/** COMMAND: the table, described as Redis describes its own. */
import { matchesGlob } from '../../bytes/glob.ts';
import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError } from '../errors.ts';
import { ALWAYS, command, container, type Args, type Declaration, type Handler } from './command.ts';
import type { KeySpec, KeyUse } from './key-specs.ts';
import { replyWith, statusSet, type Fields, type Structured } from './structured-reply.ts';
import { describeArguments } from './syntax.ts';
import type { Command } from './table.ts';

function setOf(items: readonly Structured[]): Structured {
  return (reply) => {
    reply.set(items.length);
    for (const item of items) replyWith(reply, item);
  };
}

function describeKeySpec({ use, begin, extent }: KeySpec): Fields {
  const unknown = { type: 'unknown', spec: {} };
  let search: Fields = unknown;
  if (typeof begin === 'number') search = { type: 'index', spec: { index: begin } };
  else if (begin !== 'unknown')
    search = { type: 'keyword', spec: { keyword: begin.keyword, startfrom: begin.from } };
  let find: Fields = unknown;
  if (extent === 'counted') find = { type: 'keynum', spec: { keynumidx: 0, firstkey: 1, keystep: 1 } };
  else if (extent !== 'unknown') {
    find = { type: 'range', spec: { lastkey: extent.last, keystep: extent.step, limit: extent.share ?? 0 } };
  }
  return { flags: statusSet(use.split(' ')), begin_search: search, find_keys: find };
}

/** The first key, last key and step that older clients go by, and whether those leave any key out. */
function keyRange(specs: readonly KeySpec[]): { range: number[]; isMovable: boolean } {
  let range = [0, 0, 0];
  let isMovable = false;
  for (const { begin, extent, use } of specs) {
    const isFixed = typeof begin === 'number' && typeof extent === 'object';
    if (isFixed && (range[0] === 0 || begin === range[1] + 1)) {
      range = [range[0] || begin, extent.last < 0 ? extent.last : begin + extent.last, extent.step];
    } else isMovable = true;
    if (use.includes('incomplete')) isMovable = true;
  }
  return { range, isMovable };
}

function describe(entry: Command | undefined): Structured {
  if (!entry) return null;
  const { range, isMovable } = keyRange(entry.keys);
  const flags = entry.flags.filter((flag) => flag !== 'may_replicate');
  const subcommands = [...(entry.subcommands?.values() ?? [])].map(describe);
  return [
    entry.name,
    entry.arity,
    statusSet(isMovable ? [...flags, 'movablekeys'] : flags),
    ...range,
    statusSet(entry.categories.map((category) => `@${category}`)),
    setOf([]),
    setOf(entry.keys.map(describeKeySpec)),
    subcommands.length === 0 ? setOf([]) : subcommands,
  ];
}

function document(commands: Iterable<Command>): Fields {
  return Object.fromEntries(
    Array.from(commands, ({ name, syntax, group, subcommands }) => {
      const described = describeArguments(syntax.slice(name.length));
      const fields = {
        summary: syntax,
        group,
        ...(described.length > 0 && { arguments: described }),
        ...(subcommands && { subcommands: document(subcommands.values()) }),
      };
      return [name, fields];
    }),
  );
}

/** The commands that the words from index 2 name, or all of them if there are no such words. */
function chosen({ engine: { commands } }: Context, args: Args): (Command | undefined)[] {
  return args.length > 2 ? args.slice(2).map((name) => commands.named(name)) : [...commands.byName.values()];
}

const info: Handler = (ctx, args, reply) => replyWith(reply, chosen(ctx, args).map(describe));

const list: Handler = (ctx, args, reply) => {
  let isListed = (_entry: Command): boolean => true;
  if (args.length > 2) {
    if (args.length !== 5 || keyword(args[2]) !== 'filterby') throw syntaxError();
    const value = args[4].text().toLowerCase();
    const filter = keyword(args[3]);
    if (filter === 'module') isListed = () => false;
    else if (filter === 'aclcat') isListed = (entry) => entry.categories.includes(value);
    else if (filter === 'pattern')
      isListed = ({ name }) => matchesGlob(Slice.fromText(value), Slice.fromText(name));
    else throw syntaxError();
  }
  reply.texts(ctx.engine.commands.all.filter(isListed).map(({ name }) => name));
};

function keysCommand(name: string, show: (key: Slice, use: KeyUse) => Structured): Declaration {
  return command(`${name} command [argument...]`, { ...spec, arity: -3 }, (ctx, args, reply) => {
    const words = args.slice(2);
    const entry = ctx.engine.commands.find(words);
    if (!entry) throw failure('Invalid command specified');
    if (entry.keys.every(({ use }) => use === 'not_key')) throw failure('The command has no key arguments');
    if (!entry.accepts(words.length)) throw failure('Invalid number of arguments specified for command');
    const found = entry.keysIn(words) ?? [];
    if (found.length === 0 && !entry.has('no_mandatory_keys'))
      throw failure('Invalid arguments specified for command');
    replyWith(
      reply,
      found.map(([index, use]) => show(words[index], use)),
    );
  });
}

const spec = { arity: -2, flags: ALWAYS, categories: ['connection'] };

export const introspection: Declaration = container(
  'COMMAND',
  [
    command('COUNT', { ...spec, arity: 2 }, (ctx, _args, reply) =>
      reply.integer(ctx.engine.commands.byName.size),
    ),
    command('INFO [name...]', spec, info),
    command('LIST [FILTERBY MODULE|ACLCAT|PATTERN value]', spec, list),
    command('DOCS [name...]', spec, (ctx, args, reply) => {
      replyWith(reply, document(chosen(ctx, args).filter((entry) => entry !== undefined)));
    }),
    keysCommand('GETKEYS', (key) => key),
    keysCommand('GETKEYSANDFLAGS', (key, use) => [key, statusSet(use.replace(' incomplete', '').split(' '))]),
  ],
  command('COMMAND', { ...spec, arity: -1 }, info),
);
