import { addInt64, INT64_MIN, integerSlice, type Int64 } from '../../bytes/integer.ts';
import { printSum, type LongDouble } from '../../bytes/long-double.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import { failure } from '../errors.ts';
import { open } from '../keyspace/database.ts';
import { StringValue } from '../types/string.ts';
import { exactInteger, longDouble } from './arguments.ts';
import { command, FAST_GROW, type Declaration } from './command.ts';
import { firstKey } from './key-specs.ts';

export function integerSum(left: Int64, right: Int64): Int64 {
  const sum = addInt64(left, right);
  if (sum === undefined) throw failure('increment or decrement would overflow');
  return sum;
}

export function floatSum(left: LongDouble, right: LongDouble): Slice {
  const sum = printSum(left, right);
  if (sum === undefined) throw failure('increment would produce NaN or Infinity');
  return Slice.fromText(sum);
}

function increase(ctx: Context, key: Slice, amount: Int64, reply: Reply): void {
  const entry = ctx.db.claim(key);
  const string = entry.exists ? open(entry, StringValue) : undefined;
  const sum = integerSum(string ? exactInteger(string.get()) : 0, amount);
  if (string) string.set(integerSlice(sum));
  else StringValue.store(entry, integerSlice(sum), undefined);
  ctx.changedKey(entry, 'incrby');
  reply.integer(sum);
}

const counter = { keys: firstKey('RW access update'), flags: FAST_GROW };

export const counterCommands: Declaration[] = [
  command('INCR key', { ...counter, arity: 2 }, (ctx, args, reply) => increase(ctx, args[1], 1, reply)),
  command('DECR key', { ...counter, arity: 2 }, (ctx, args, reply) => increase(ctx, args[1], -1, reply)),

  command('INCRBY key increment', { ...counter, arity: 3 }, (ctx, args, reply) => {
    increase(ctx, args[1], exactInteger(args[2]), reply);
  }),

  command('DECRBY key decrement', { ...counter, arity: 3 }, (ctx, args, reply) => {
    const amount = exactInteger(args[2]);
    if (amount === INT64_MIN) throw failure('decrement would overflow');
    increase(ctx, args[1], -amount, reply);
  }),

  command('INCRBYFLOAT key increment', { ...counter, arity: 3 }, (ctx, args, reply) => {
    const entry = ctx.db.claim(args[1]);
    const sum = floatSum(entry.exists ? longDouble(open(entry, StringValue).get()) : 0, longDouble(args[2]));
    const string = StringValue.store(entry, sum, entry.exists ? entry.deadline : undefined);
    string.markAsText();
    ctx.changed(string, 'incrbyfloat');
    // Another machine's floats might round differently.
    ctx.propagateAs('SET', args[1], sum, 'KEEPTTL');
    reply.bulk(sum);
  }),
];
