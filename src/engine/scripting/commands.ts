import { matchesGlob } from '../../bytes/glob.ts';
import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import { integer } from '../commands/arguments.ts';
import {
  command,
  container,
  type Args,
  type CommandSpec,
  type Declaration,
  type Family,
  type Flag,
  type Handler,
} from '../commands/command.ts';
import { countedKeys } from '../commands/key-specs.ts';
import { replyWith, statusSet, type Structured } from '../commands/structured-reply.ts';
import { CommandError, failure, quoted, wrongSubcommandArity } from '../errors.ts';
import type { Library } from './libraries.ts';
import { readLibraries, writeLibraries } from './library-payload.ts';

const RUN: readonly Flag[] = ['noscript', 'stale', 'skip_monitor', 'no_mandatory_keys'];
const SHA_LENGTH = 40;

function countKeys(args: Args, complaint?: string): number {
  const count = integer(args[2], complaint);
  if (count > args.length - 3) throw failure("Number of keys can't be greater than number of args");
  if (count < 0) throw failure("Number of keys can't be negative");
  return count | 0;
}

function noScript(): CommandError {
  return new CommandError('NOSCRIPT No matching script. Please use EVAL.');
}

function runCommands(isReadOnly: boolean): Declaration[] {
  const suffix = isReadOnly ? '_RO' : '';
  const spec: CommandSpec = isReadOnly
    ? { arity: -3, flags: ['readonly', ...RUN], keys: [countedKeys(2, 'RO access')] }
    : { arity: -3, flags: [...RUN, 'may_replicate'], keys: [countedKeys(2, 'RW access update')] };
  return [
    command(`EVAL${suffix} script numkeys [key...] [arg...]`, spec, (ctx, args, reply) => {
      const { runner, scripts } = ctx.engine.scripting;
      const keyCount = countKeys(args);
      runner.run(ctx, scripts.load(args[1], { isPinned: false }), args, keyCount, isReadOnly, reply);
    }),

    command(`EVALSHA${suffix} sha1 numkeys [key...] [arg...]`, spec, (ctx, args, reply) => {
      const { runner, scripts } = ctx.engine.scripting;
      if (args[1].length !== SHA_LENGTH) throw noScript();
      const keyCount = countKeys(args);
      const script = scripts.find(args[1]);
      if (!script) throw noScript();
      runner.run(ctx, script, args, keyCount, isReadOnly, reply);
    }),

    command(`FCALL${suffix} function numkeys [key...] [arg...]`, spec, (ctx, args, reply) => {
      const { runner, libraries } = ctx.engine.scripting;
      const found = libraries.functions.get(keyword(args[1]) || args[1].text().toLowerCase());
      if (!found) throw failure('Function not found');
      runner.run(ctx, found, args, countKeys(args, 'Bad number of keys provided'), isReadOnly, reply);
    }),
  ];
}

/** No other command runs while a script does, so there is never one to kill. Its time limit does that. */
const kill = command('KILL', { arity: 2, flags: ['noscript', 'allow_busy'] }, () => {
  throw new CommandError('NOTBUSY No scripts in execution right now.');
});

function isFlushMode(args: Args): boolean {
  return args.length === 2 || (args.length === 3 && ['sync', 'async'].includes(keyword(args[2])));
}

const script = container('SCRIPT', [
  command('DEBUG YES|SYNC|NO', { arity: 3, flags: ['noscript'] }, (_ctx, args, reply) => {
    const mode = keyword(args[2]);
    if (mode === 'yes' || mode === 'sync')
      throw failure('SCRIPT DEBUG is not supported: debug the script on Redis');
    if (mode !== 'no') throw failure('Use SCRIPT DEBUG YES/SYNC/NO');
    reply.ok();
  }),

  command('EXISTS sha1...', { arity: -3, flags: ['noscript'] }, ({ engine }, args, reply) => {
    reply.array(args.length - 2);
    for (const sha of args.slice(2)) reply.integer(Number(engine.scripting.scripts.has(sha)));
  }),

  command('FLUSH [ASYNC|SYNC]', { arity: -2, flags: ['noscript'] }, ({ engine }, args, reply) => {
    if (!isFlushMode(args)) throw failure('SCRIPT FLUSH only support SYNC|ASYNC option');
    engine.scripting.flushScripts();
    reply.ok();
  }),

  kill,

  command('LOAD script', { arity: 3, flags: ['noscript', 'stale'] }, ({ engine }, args, reply) => {
    reply.text(engine.scripting.scripts.load(args[2], { isPinned: true }).name);
  }),
]);

function describe({ name, source, functions }: Library, withCode: boolean): Structured {
  return {
    library_name: name,
    engine: 'LUA',
    functions: Array.from(functions.values(), (one) => ({
      name: one.name,
      description: one.description ?? null,
      flags: statusSet(one.flags),
    })),
    ...(withCode && { library_code: source }),
  };
}

const list: Handler = ({ engine }, args, reply) => {
  let withCode = false;
  let pattern: Slice | undefined;
  for (let at = 2; at < args.length; at++) {
    const option = keyword(args[at]);
    if (option === 'withcode' && !withCode) withCode = true;
    else if (option !== 'libraryname' || pattern) throw failure(`Unknown argument ${quoted(args[at])}`);
    else if (++at < args.length) pattern = Slice.fromText(args[at].text().toLowerCase());
    else throw failure('library name argument was not given');
  }
  const shown = [...engine.scripting.libraries.byName.values()].filter(
    ({ name }) => !pattern || matchesGlob(pattern, Slice.fromText(name.toLowerCase())),
  );
  replyWith(
    reply,
    shown.map((library) => describe(library, withCode)),
  );
};

const restore: Handler = (ctx, args, reply) => {
  if (args.length > 4) throw wrongSubcommandArity(args);
  const policy = args.length > 3 ? keyword(args[3]) : 'append';
  if (policy !== 'append' && policy !== 'replace' && policy !== 'flush') {
    throw failure('Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.');
  }
  const {
    config,
    scripting: { libraries },
  } = ctx.engine;
  libraries.restore(readLibraries(args[2], config.settings['proto-max-bulk-len']), policy);
  ctx.changedData();
  // Whoever follows the journal may be a Redis that is older than the payload.
  if (ctx.engine.journal.isFollowed) {
    ctx.propagateAs('FUNCTION', 'RESTORE', writeLibraries(libraries.byName.values(), false), 'FLUSH');
  }
  reply.ok();
};

const functions = container('FUNCTION', [
  command('DELETE library', { arity: 3, flags: ['write', 'noscript'] }, (ctx, args, reply) => {
    if (!ctx.engine.scripting.libraries.delete(args[2].text())) throw failure('Library not found');
    ctx.changedData();
    reply.ok();
  }),

  command('DUMP', { arity: 2, flags: ['noscript'] }, ({ engine }, _args, reply) => {
    reply.bulk(
      writeLibraries(engine.scripting.libraries.byName.values(), engine.config.settings.rdbcompression),
    );
  }),

  command('FLUSH [ASYNC|SYNC]', { arity: -2, flags: ['write', 'noscript'] }, (ctx, args, reply) => {
    if (args.length > 3) throw wrongSubcommandArity(args);
    if (!isFlushMode(args)) throw failure('FUNCTION FLUSH only supports SYNC|ASYNC option');
    ctx.engine.scripting.flushLibraries();
    ctx.changedData();
    reply.ok();
  }),

  kill,

  command('LIST [LIBRARYNAME pattern] [WITHCODE]', { arity: -2, flags: ['noscript'] }, list),

  command(
    'LOAD [REPLACE] code',
    { arity: -3, flags: ['write', 'denyoom', 'noscript'] },
    (ctx, args, reply) => {
      const unknown = args.slice(2, -1).find((option) => keyword(option) !== 'replace');
      if (unknown) throw failure(`Unknown option given: ${quoted(unknown)}`);
      const { name } = ctx.engine.scripting.libraries.load(args[args.length - 1], args.length > 3);
      ctx.changedData();
      reply.text(name);
    },
  ),

  command(
    'RESTORE payload [FLUSH|APPEND|REPLACE]',
    { arity: -3, flags: ['write', 'denyoom', 'noscript'] },
    restore,
  ),

  command('STATS', { arity: 2, flags: ['noscript', 'allow_busy'] }, ({ engine }, _args, reply) => {
    const { libraries } = engine.scripting;
    const counts = { libraries_count: libraries.byName.size, functions_count: libraries.functions.size };
    replyWith(reply, { running_script: null, engines: { LUA: counts } });
  }),
]);

export const scripting: Family = {
  group: 'scripting',
  category: 'scripting',
  commands: [...runCommands(false), ...runCommands(true), script, functions],
};
