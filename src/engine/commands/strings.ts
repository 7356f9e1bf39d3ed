import type { Int64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError, wrongArity } from '../errors.ts';
import { open } from '../keyspace/database.ts';
import type { Entry } from '../keyspace/entry.ts';
import { StringValue } from '../types/string.ts';
import { integer } from './arguments.ts';
import { command, FAST_GROW, FAST_READ, FAST_WRITE, GROW, READ } from './command.ts';
import type { Args, Family, Handler } from './command.ts';
import { counterCommands } from './counters.ts';
import { positiveDeadline, type TimeUnit } from './deadlines.ts';
import { firstKey, keyAt, keysFrom, type KeySpec } from './key-specs.ts';
import { lcs } from './lcs.ts';

interface SetOptions {
  condition: 'nx' | 'xx' | undefined;
  returnsOld: boolean;
  /** `keepttl` is SET's, and `persist` is GETEX's. */
  expiry: TimeUnit | 'keepttl' | 'persist' | undefined;
  /** The index of the amount of time, or 0. */
  timeAt: number;
}

/** An option may be repeated, but not contradicted. */
function parseOptions(args: Args, commandName: 'set' | 'getex'): SetOptions {
  const isSet = commandName === 'set';
  let condition: SetOptions['condition'];
  let expiry: SetOptions['expiry'];
  let returnsOld = false;
  let timeAt = 0;
  for (let index = isSet ? 3 : 2; index < args.length; index++) {
    const word = keyword(args[index]);
    if (isSet && (word === 'nx' || word === 'xx') && (condition ?? word) === word) condition = word;
    else if (isSet && word === 'get') returnsOld = true;
    else if ((expiry ?? word) !== word) throw syntaxError();
    else if (word === 'ex' || word === 'px' || word === 'exat' || word === 'pxat') {
      expiry = word;
      timeAt = ++index;
      if (timeAt === args.length) throw syntaxError();
    } else if ((word === 'keepttl' && isSet) || (word === 'persist' && !isSet)) expiry = word;
    else throw syntaxError();
  }
  return { condition, returnsOld, expiry, timeAt };
}

function store(ctx: Context, entry: Entry, value: Slice, deadline: Int64 | undefined): void {
  StringValue.store(entry, value, deadline);
  ctx.changedKey(entry, 'set');
}

function storeUntil(ctx: Context, entry: Entry, value: Slice, deadline: Int64): void {
  store(ctx, entry, value, deadline);
  ctx.changedKey(entry, 'expire');
  ctx.propagateAs('SET', entry.key, value, 'PXAT', deadline);
}

const set: Handler = (ctx, args, reply) => {
  if (args.length === 3) {
    store(ctx, ctx.db.claim(args[1]), args[2], undefined);
    return reply.ok();
  }
  const { condition, returnsOld, expiry, timeAt } = parseOptions(args, 'set');
  const deadline = timeAt > 0 ? positiveDeadline(ctx, args[timeAt], expiry as TimeUnit, 'set') : undefined;
  if (returnsOld) reply.bulkOrNull(ctx.db.forRead(args[1], StringValue)?.get());
  const entry = ctx.db.claim(args[1]);
  const isWanted = condition === undefined || entry.exists === (condition === 'xx');
  if (isWanted && deadline !== undefined) storeUntil(ctx, entry, args[2], deadline);
  else if (isWanted)
    store(ctx, entry, args[2], expiry === 'keepttl' && entry.exists ? entry.deadline : undefined);
  if (returnsOld) return;
  if (isWanted) reply.ok();
  else reply.null();
};

function setWithTime(unit: TimeUnit, commandName: string): Handler {
  return (ctx, args, reply) => {
    const deadline = positiveDeadline(ctx, args[2], unit, commandName);
    storeUntil(ctx, ctx.db.claim(args[1]), args[3], deadline);
    reply.ok();
  };
}

const getex: Handler = (ctx, args, reply) => {
  const { expiry, timeAt } = parseOptions(args, 'getex');
  const string = ctx.db.forRead(args[1], StringValue) && ctx.db.forWrite(args[1], StringValue);
  if (!string) return reply.null();
  const deadline = timeAt > 0 ? positiveDeadline(ctx, args[timeAt], expiry as TimeUnit, 'getex') : undefined;
  reply.bulk(string.get());
  if (deadline !== undefined) ctx.expireAt(string.entry, deadline);
  else if (expiry === 'persist' && string.entry.persist()) {
    ctx.changedKey(string.entry, 'persist');
    ctx.propagateAs('PERSIST', args[1]);
  }
};

function setMany(ctx: Context, args: Args): void {
  ctx.db.table.warm(args, 1, args.length, 2);
  for (let index = 1; index < args.length; index += 2) {
    store(ctx, ctx.db.claim(args[index]), args[index + 1], undefined);
  }
}

function checkStringLength(ctx: Context, length: number): void {
  if (length > ctx.engine.config.settings['proto-max-bulk-len']) {
    throw failure('string exceeds maximum allowed size (proto-max-bulk-len)');
  }
}

const append: Handler = (ctx, args, reply) => {
  const entry = ctx.db.claim(args[1]);
  const string = entry.exists ? open(entry, StringValue) : undefined;
  if (string) {
    checkStringLength(ctx, string.length + args[2].length);
    string.append(args[2]);
  } else StringValue.store(entry, args[2], undefined);
  ctx.changedKey(entry, 'append');
  reply.integer(entry.end - entry.start);
};

const setrange: Handler = (ctx, args, reply) => {
  const offset = integer(args[2]);
  if (offset < 0) throw failure('offset is out of range');
  const entry = ctx.db.claim(args[1]);
  const old = entry.exists ? open(entry, StringValue) : undefined;
  const patch = args[3];
  if (patch.length === 0) return reply.integer(old?.length ?? 0);
  checkStringLength(ctx, offset + patch.length);
  const string = old ?? StringValue.zeros(entry, offset + patch.length);
  const bytes = string.edit(offset + patch.length);
  patch.copyTo(bytes.bytes, bytes.start + offset);
  ctx.changed(string, 'setrange');
  reply.integer(string.length);
};

const getrange: Handler = (ctx, args, reply) => {
  const first = integer(args[2]);
  const last = integer(args[3]);
  const value = ctx.db.forRead(args[1], StringValue)?.get() ?? EMPTY_SLICE;
  // Unlike a list's range, an end before the string's start is taken as its first byte.
  const from = first < 0 ? Math.max(value.length + first, 0) : first;
  const to = Math.min(last < 0 ? Math.max(value.length + last, 0) : last, value.length - 1);
  const isEmpty = from > to || (first < 0 && last < 0 && first > last);
  reply.bulk(isEmpty ? EMPTY_SLICE : value.sub(from | 0, (to + 1) | 0));
};

const reads = firstKey('RO access');
const swaps = firstKey('RW access update');
const keyOfSet: KeySpec = {
  ...keyAt(1, 'RW access update variable_flags'),
  useIn: (args) =>
    args.some((arg, index) => index > 2 && keyword(arg) === 'get') ? 'RW access update' : 'OW update',
};

export const strings: Family = {
  group: 'string',
  category: 'string',
  commands: [
    command('GET key', { arity: 2, keys: reads, flags: FAST_READ }, (ctx, args, reply) => {
      reply.bulkOrNull(ctx.db.forRead(args[1], StringValue)?.get());
    }),

    command(
      'SET key value [NX|XX] [GET] [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|KEEPTTL]',
      { arity: -3, keys: [keyOfSet], flags: GROW },
      set,
    ),

    command(
      'SETNX key value',
      { arity: 3, keys: firstKey('OW insert'), flags: FAST_GROW },
      (ctx, args, reply) => {
        const entry = ctx.db.claim(args[1]);
        if (entry.exists) return reply.integer(0);
        store(ctx, entry, args[2], undefined);
        reply.integer(1);
      },
    ),

    command(
      'SETEX key seconds value',
      { arity: 4, keys: firstKey('OW update'), flags: GROW },
      setWithTime('ex', 'setex'),
    ),
    command(
      'PSETEX key ms value',
      { arity: 4, keys: firstKey('OW update'), flags: GROW },
      setWithTime('px', 'psetex'),
    ),

    command('GETSET key value', { arity: 3, keys: swaps, flags: FAST_GROW }, (ctx, args, reply) => {
      reply.bulkOrNull(ctx.db.forRead(args[1], StringValue)?.get());
      store(ctx, ctx.db.claim(args[1]), args[2], undefined);
    }),

    command(
      'GETDEL key',
      { arity: 2, keys: firstKey('RW access delete'), flags: FAST_WRITE },
      (ctx, args, reply) => {
        const string = ctx.db.forRead(args[1], StringValue) && ctx.db.forWrite(args[1], StringValue);
        reply.bulkOrNull(string?.get());
        if (string) ctx.remove(string.entry);
      },
    ),

    command(
      'GETEX key [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|PERSIST]',
      { arity: -2, keys: swaps, flags: FAST_WRITE },
      getex,
    ),

    command(
      'MGET key...',
      { arity: -2, keys: [keysFrom(1, 'RO access')], flags: FAST_READ },
      (ctx, args, reply) => {
        ctx.db.table.warm(args, 1, args.length);
        reply.array(args.length - 1);
        for (let index = 1; index < args.length; index++) {
          const entry = ctx.db.read(args[index]);
          reply.bulkOrNull(entry?.type === StringValue.code ? entry.value() : undefined);
        }
      },
    ),

    command(
      'MSET (key value)...',
      { arity: -3, keys: [keysFrom(1, 'OW update', { step: 2 })], flags: GROW },
      (ctx, args, reply) => {
        if (args.length % 2 === 0) throw wrongArity('mset');
        setMany(ctx, args);
        reply.ok();
      },
    ),

    command(
      'MSETNX (key value)...',
      { arity: -3, keys: [keysFrom(1, 'OW insert', { step: 2 })], flags: GROW },
      (ctx, args, reply) => {
        if (args.length % 2 === 0) throw wrongArity('msetnx');
        if (args.some((key, index) => index % 2 === 1 && ctx.db.claim(key).exists)) return reply.integer(0);
        setMany(ctx, args);
        reply.integer(1);
      },
    ),

    command('STRLEN key', { arity: 2, keys: firstKey('RO'), flags: FAST_READ }, (ctx, args, reply) => {
      reply.integer(ctx.db.forRead(args[1], StringValue)?.length ?? 0);
    }),

    command('APPEND key value', { arity: 3, keys: firstKey('RW insert'), flags: FAST_GROW }, append),
    command('SETRANGE key offset value', { arity: 4, keys: firstKey('RW update'), flags: GROW }, setrange),
    command('GETRANGE key start end', { arity: 4, keys: reads, flags: READ }, getrange),
    command('SUBSTR key start end', { arity: 4, keys: reads, flags: READ }, getrange),
    lcs,
    ...counterCommands,
  ],
};
