/** RedisBloom's commands for Bloom filters. Some of its errors have no `ERR` before them, and so do ours. */
import { parseDouble } from '../../bytes/double.ts';
import { parseInt64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { BloomOptions } from '../../core/bloom.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import { CommandError, failure, syntaxError, wrongArity, wrongType } from '../errors.ts';
import { open } from '../keyspace/database.ts';
import { BloomFilter, LEAST_ERROR_RATE, MOST_EXPANSION } from '../types/bloom-filter.ts';
import { StringValue } from '../types/string.ts';
import { double, integer } from './arguments.ts';
import {
  command,
  FAST_GROW,
  FAST_READ,
  GROW,
  READ,
  type Args,
  type Family,
  type Handler,
} from './command.ts';
import { firstKey } from './key-specs.ts';

const DEFAULTS: BloomOptions = { capacity: 100, errorRate: 0.01, expansion: 2 };

function forRead(ctx: Context, key: Slice): BloomFilter | undefined {
  const string = ctx.db.forRead(key, StringValue);
  return string && new BloomFilter(string);
}

function checkErrorRate(errorRate: number): void {
  if (errorRate < LEAST_ERROR_RATE) throw failure(`error rate must be at least ${LEAST_ERROR_RATE}`);
}

/** As plain bytes, so that a Redis with no module can replay the file or follow as a replica. */
function journalEdits(ctx: Context, filter: BloomFilter): void {
  const edits = filter.takeEdits();
  if (edits.length === 0 || !ctx.engine.journal.isFollowed) return;
  const { entry } = filter.string;
  const bytes = entry.value();
  ctx.propagateAll(['BITFIELD', entry.key, ...edits.flatMap((at) => ['SET', 'u8', at * 8, bytes.at(at)])]);
}

const reserve: Handler = (ctx, args, reply) => {
  if (args.length > 7) throw wrongArity('bf.reserve');
  const errorRate = double(args[2], 'bad error rate');
  if (errorRate <= 0 || errorRate >= 1) throw failure('(0 < error rate range < 1)');
  checkErrorRate(errorRate);
  const capacity = integer(args[3], 'bad capacity');
  if (capacity <= 0) throw failure('(capacity should be larger than 0)');
  let expansion: number | undefined;
  let isFixed = false;
  for (let index = 4; index < args.length; index++) {
    const word = keyword(args[index]);
    if (word === 'nonscaling') isFixed = true;
    else if (word !== 'expansion') throw syntaxError();
    else if (++index === args.length) throw failure('no expansion');
    else expansion = integer(args[index], 'bad expansion');
  }
  if (expansion !== undefined && (expansion < 0 || expansion > MOST_EXPANSION))
    throw failure('bad expansion');
  if (isFixed && expansion) throw new CommandError('Nonscaling filters cannot expand');
  const entry = ctx.db.claim(args[1]);
  if (entry.exists) throw BloomFilter.isIn(open(entry, StringValue)) ? failure('item exists') : wrongType();
  const filter = BloomFilter.create(entry, {
    capacity,
    errorRate,
    expansion: isFixed ? 0 : (expansion ?? DEFAULTS.expansion),
  });
  ctx.changedKey(entry, 'set');
  journalEdits(ctx, filter);
  reply.ok();
};

/** A missing filter is made with `options`, or is an error without them. */
function forAdding(ctx: Context, key: Slice, options: BloomOptions | undefined): BloomFilter {
  const entry = ctx.db.claim(key);
  if (entry.exists) return new BloomFilter(open(entry, StringValue));
  if (!options) throw failure('not found');
  return BloomFilter.create(entry, options);
}

const REFUSALS = { full: 'non scaling filter is full', 'too-large': 'Maximum expansions reached' };

const add: Handler = (ctx, args, reply) => {
  const filter = forAdding(ctx, args[1], DEFAULTS);
  const addition = filter.add(args[2]);
  if (addition === 'full' || addition === 'too-large') throw failure(REFUSALS[addition]);
  if (addition === 'added') ctx.changed(filter.string, 'setbit');
  journalEdits(ctx, filter);
  reply.boolean(addition === 'added');
};

/** Adds the words from `firstItem` on. An item that finds no room gets an error in its place in the reply. */
function addAll(ctx: Context, filter: BloomFilter, args: Args, firstItem: number, reply: Reply): void {
  let hasAdded = false;
  reply.array(args.length - firstItem);
  try {
    for (let index = firstItem; index < args.length; index++) {
      const addition = filter.add(args[index]);
      journalEdits(ctx, filter);
      hasAdded ||= addition === 'added';
      if (addition === 'full' || addition === 'too-large') reply.error(failure(REFUSALS[addition]).message);
      else reply.boolean(addition === 'added');
    }
  } finally {
    // If a new layer found no memory, the items before it are in.
    if (hasAdded) ctx.changed(filter.string, 'setbit');
  }
}

const insert: Handler = (ctx, args, reply) => {
  let { capacity, errorRate, expansion } = DEFAULTS;
  let isSized = false;
  let isFixed = false;
  let mayCreate = true;
  let index = 2;
  const next = (): Slice => {
    if (index === args.length) throw wrongArity('bf.insert');
    return args[index++];
  };
  for (let word = keyword(next()); word !== 'items'; word = keyword(next())) {
    isSized ||= word === 'capacity' || word === 'error';
    if (word === 'nocreate') mayCreate = false;
    else if (word === 'nonscaling') isFixed = true;
    else if (word === 'capacity') {
      capacity = Number(parseInt64(next()));
      if (!(capacity > 0)) throw new CommandError('Bad capacity');
    } else if (word === 'error') {
      errorRate = Number(parseDouble(next()));
      if (!(errorRate > 0 && errorRate < 1)) throw new CommandError('Bad error rate');
    } else if (word === 'expansion') {
      expansion = Number(parseInt64(next()));
      if (!(expansion >= 0 && expansion <= MOST_EXPANSION)) throw new CommandError('Bad expansion');
    } else throw new CommandError('Unknown argument received');
  }
  if (index === args.length) throw wrongArity('bf.insert');
  if (isSized && !mayCreate) throw failure('NOCREATE cannot be used together with CAPACITY or ERROR');
  checkErrorRate(errorRate);
  const options = mayCreate ? { capacity, errorRate, expansion: isFixed ? 0 : expansion } : undefined;
  addAll(ctx, forAdding(ctx, args[1], options), args, index, reply);
};

const FACTS: readonly { option: string; label: string; read: (filter: BloomFilter) => number | undefined }[] =
  [
    { option: 'capacity', label: 'Capacity', read: (filter) => filter.capacity },
    { option: 'size', label: 'Size', read: (filter) => filter.string.length },
    { option: 'filters', label: 'Number of filters', read: (filter) => filter.layerCount },
    { option: 'items', label: 'Number of items inserted', read: (filter) => filter.itemCount },
    { option: 'expansion', label: 'Expansion rate', read: (filter) => filter.options.expansion || undefined },
  ];

const info: Handler = (ctx, args, reply) => {
  if (args.length > 3) throw wrongArity('bf.info');
  const filter = forRead(ctx, args[1]);
  if (!filter) throw failure('not found');
  const facts = args.length === 2 ? FACTS : FACTS.filter(({ option }) => option === keyword(args[2]));
  if (facts.length === 0) throw new CommandError('Invalid information value');
  const hasLabels = args.length === 2 || reply.protocol === 3;
  if (hasLabels) reply.map(facts.length);
  else reply.array(1);
  for (const { label, read } of facts) {
    const value = read(filter);
    if (hasLabels) reply.status(label);
    if (value === undefined) reply.null();
    else reply.integer(value);
  }
};

const reads = firstKey('RO access');
const adds = firstKey('RW access insert');

export const bloom: Family = {
  group: 'bf',
  commands: [
    command(
      'BF.RESERVE key error-rate capacity [EXPANSION expansion] [NONSCALING]',
      { arity: -4, keys: firstKey('RW insert'), flags: GROW },
      reserve,
    ),

    command('BF.ADD key item', { arity: 3, keys: adds, flags: FAST_GROW }, add),

    command('BF.MADD key item...', { arity: -3, keys: adds, flags: GROW }, (ctx, args, reply) => {
      addAll(ctx, forAdding(ctx, args[1], DEFAULTS), args, 2, reply);
    }),

    command(
      'BF.INSERT key [CAPACITY capacity] [ERROR error-rate] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item...',
      { arity: -4, keys: adds, flags: GROW },
      insert,
    ),

    command('BF.EXISTS key item', { arity: 3, keys: reads, flags: FAST_READ }, (ctx, args, reply) => {
      reply.boolean(forRead(ctx, args[1])?.has(args[2]) ?? false);
    }),

    command('BF.MEXISTS key item...', { arity: -3, keys: reads, flags: READ }, (ctx, args, reply) => {
      const filter = forRead(ctx, args[1]);
      reply.array(args.length - 2);
      for (let index = 2; index < args.length; index++) reply.boolean(filter?.has(args[index]) ?? false);
    }),

    command(
      'BF.INFO key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]',
      { arity: -2, keys: reads, flags: FAST_READ },
      info,
    ),

    command('BF.CARD key', { arity: 2, keys: reads, flags: FAST_READ }, (ctx, args, reply) => {
      reply.integer(forRead(ctx, args[1])?.itemCount ?? 0);
    }),
  ],
};
