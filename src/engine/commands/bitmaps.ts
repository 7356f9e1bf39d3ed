import { keyword } from '../../bytes/keyword.ts';
import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import { failure, syntaxError } from '../errors.ts';
import { combine } from '../types/bitmap-blocks.ts';
import { bitAt, countOnes, findBit, flipBit } from '../types/bitmap.ts';
import { StringValue } from '../types/string.ts';
import { either, integer } from './arguments.ts';
import { bitmapReaching, bitOffset } from './bit-offsets.ts';
import { bitfieldCommands } from './bitfield.ts';
import { command, FAST_READ, GROW, READ, type Family, type Handler } from './command.ts';
import { firstKey, keyAt, keysFrom } from './key-specs.ts';

const BAD_BIT = 'bit is not an integer or out of range';

const setbit: Handler = (ctx, args, reply) => {
  const offset = bitOffset(ctx, args[2]);
  const bit = integer(args[3], BAD_BIT);
  if (bit !== 0 && bit !== 1) throw failure(BAD_BIT);
  const { string, bits, hasGrown } = bitmapReaching(ctx, args[1], offset);
  const old = bitAt(bits, offset);
  if (old !== bit) flipBit(bits, offset);
  if (old !== bit || hasGrown) ctx.changed(string, 'setbit');
  reply.integer(old);
};

/** The bits in BYTE or BIT. */
function unitBits(unit: Slice | undefined): number {
  return unit === undefined || either(unit, 'byte', 'bit') ? 8 : 1;
}

/** The first and last bit of an inclusive range of units. As in GETRANGE, an end before the start is unit 0. */
function bitRange(bitmap: Slice, start: number, end: number, unit: number): { first: number; last: number } {
  const size = (bitmap.length * 8) / unit;
  const from = start < 0 ? Math.max(size + start, 0) : start;
  const to = Math.min(end < 0 ? Math.max(size + end, 0) : end, size - 1);
  return { first: from * unit, last: (to + 1) * unit - 1 };
}

const bitcount: Handler = (ctx, args, reply) => {
  const bitmap = ctx.db.forRead(args[1], StringValue)?.get();
  if (!bitmap) return reply.integer(0);
  if (args.length === 3 || args.length > 5) throw syntaxError();
  const start = args.length > 2 ? integer(args[2]) : 0;
  const end = args.length > 2 ? integer(args[3]) : -1;
  if (start < 0 && start > end) return reply.integer(0);
  const { first, last } = bitRange(bitmap, start, end, unitBits(args.at(4)));
  reply.integer(first > last ? 0 : countOnes(bitmap, first, last));
};

const bitpos: Handler = (ctx, args, reply) => {
  const bit = integer(args[2]);
  if (bit !== 0 && bit !== 1) throw failure('The bit argument must be 1 or 0.');
  const bitmap = ctx.db.forRead(args[1], StringValue)?.get();
  if (!bitmap) return reply.integer(bit === 1 ? -1 : 0);
  if (args.length > 6) throw syntaxError();
  const start = args.length > 3 ? integer(args[3]) : 0;
  const unit = unitBits(args.at(5));
  const hasEnd = args.length > 4;
  const { first, last } = bitRange(bitmap, start, hasEnd ? integer(args[4]) : -1, unit);
  if (first > last) return reply.integer(-1);
  const found = findBit(bitmap, bit, first, last);
  // With no end given, the string counts as followed by zeros.
  reply.integer(found < 0 && bit === 0 && !hasEnd ? last + 1 : found);
};

const bitop: Handler = (ctx, args, reply) => {
  const operation = keyword(args[1]);
  if (operation !== 'and' && operation !== 'or' && operation !== 'xor' && operation !== 'not') {
    throw syntaxError();
  }
  if (operation === 'not' && args.length > 4)
    throw failure('BITOP NOT must be called with a single source key.');
  const keys = args.slice(3);
  const sources = keys.map((key) => ctx.db.forRead(key, StringValue)?.get() ?? EMPTY_SLICE);
  const length = sources.reduce((longest, source) => Math.max(longest, source.length), 0);
  const entry = ctx.db.claim(args[2]);
  if (length === 0) {
    if (entry.exists) ctx.remove(entry);
    return reply.integer(0);
  }
  // A destination that is also a source is padded and worked on in place.
  const isSource = entry.exists && keys.some((key) => key.equals(entry.key));
  if (!isSource) entry.reset(StringValue.code, length, undefined);
  const target = new StringValue(entry).edit(length);
  entry.persist();
  const operands = isSource
    ? keys.map((key, index) => (key.equals(entry.key) ? target : sources[index]))
    : sources;
  combine(operation, operands, target);
  ctx.changedKey(entry, 'set');
  reply.integer(length);
};

const reads = firstKey('RO access');

export const bitmaps: Family = {
  group: 'bitmap',
  category: 'bitmap',
  commands: [
    command('SETBIT key offset value', { arity: 4, keys: firstKey('RW access update'), flags: GROW }, setbit),

    command('GETBIT key offset', { arity: 3, keys: reads, flags: FAST_READ }, (ctx, args, reply) => {
      const offset = bitOffset(ctx, args[2]);
      reply.integer(bitAt(ctx.db.forRead(args[1], StringValue)?.get() ?? EMPTY_SLICE, offset));
    }),

    command('BITCOUNT key [start end [BYTE|BIT]]', { arity: -2, keys: reads, flags: READ }, bitcount),
    command('BITPOS key bit [start [end [BYTE|BIT]]]', { arity: -3, keys: reads, flags: READ }, bitpos),

    command(
      'BITOP AND|OR|XOR|NOT destination key...',
      { arity: -4, keys: [keyAt(2, 'OW update'), keysFrom(3, 'RO access')], flags: GROW },
      bitop,
    ),

    ...bitfieldCommands,
  ],
};
