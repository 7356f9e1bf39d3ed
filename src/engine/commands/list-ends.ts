/** The commands that push, pop and move at a list's ends. */
import type { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import { wrongArity } from '../errors.ts';
import { ListValue } from '../types/list.ts';
import { either, nonNegative, timeoutMs } from './arguments.ts';
import { command, FAST_GROW, FAST_WRITE, GROW, WRITE } from './command.ts';
import type { Args, CommandSpec, Declaration, Handler } from './command.ts';
import { firstKey, keyAt, keysFrom } from './key-specs.ts';
import { firstOrWait, multiPopCommands } from './multi-pop.ts';

function push(isLeft: boolean, mayCreate: boolean): Handler {
  return (ctx, args, reply) => {
    const list = mayCreate ? ctx.db.forFilling(args[1], ListValue) : ctx.db.forWrite(args[1], ListValue);
    if (!list) return reply.integer(0);
    for (let index = 2; index < args.length; index++) list.insert(isLeft ? 0 : list.size, args[index]);
    reply.integer(list.size);
    ctx.changed(list, isLeft ? 'lpush' : 'rpush');
  };
}

/** Writes `count` items, which the list must have, and removes them. */
function take(ctx: Context, list: ListValue, isLeft: boolean, count: number, reply: Reply): void {
  list.items.walk(isLeft ? 0 : list.size - 1, count, !isLeft, (item) => reply.bulk(item));
  list.removeRange(isLeft ? 0 : list.size - count, count);
  ctx.changed(list, isLeft ? 'lpop' : 'rpop');
}

function takeUpTo(ctx: Context, list: ListValue, isLeft: boolean, wanted: number, reply: Reply): void {
  const count = Math.min(wanted, list.size) | 0;
  reply.array(count);
  if (count === 0) return;
  take(ctx, list, isLeft, count, reply);
  ctx.propagateAs(isLeft ? 'LPOP' : 'RPOP', list.entry.key, count);
}

function pop(isLeft: boolean): Handler {
  return (ctx, args, reply) => {
    if (args.length > 3) throw wrongArity(isLeft ? 'lpop' : 'rpop');
    const count = args.length === 3 ? nonNegative(args[2]) : undefined;
    const list = ctx.db.forWrite(args[1], ListValue);
    if (!list) return count === undefined ? reply.null() : reply.nullArray();
    if (count === undefined) take(ctx, list, isLeft, 1, reply);
    else takeUpTo(ctx, list, isLeft, count, reply);
  };
}

function blockingPop(isLeft: boolean): Handler {
  return (ctx, args, reply) => {
    const waitMs = timeoutMs(args[args.length - 1], ctx.nowMs);
    const list = firstOrWait(ctx, args, reply, ListValue, args.slice(1, -1), waitMs);
    if (!list) return;
    reply.array(2);
    reply.bulk(list.entry.key);
    take(ctx, list, isLeft, 1, reply);
    ctx.propagateAs(isLeft ? 'LPOP' : 'RPOP', list.entry.key);
  };
}

function move(
  ctx: Context,
  args: Args,
  reply: Reply,
  isFromLeft: boolean,
  isToLeft: boolean,
  timeout?: Slice,
): void {
  const waitMs = timeout && timeoutMs(timeout, ctx.nowMs);
  const source = ctx.db.forWrite(args[1], ListValue);
  if (!source) {
    const wait = { keys: [args[1]], timeoutMs: waitMs ?? 0, args, type: ListValue.code };
    if (!timeout || !ctx.engine.blocking.block(ctx, wait)) reply.null();
    return;
  }
  const target = args[1].equals(args[2]) ? source : ctx.db.forFilling(args[2], ListValue);
  const item = source.items.at(isFromLeft ? 0 : source.size - 1);
  reply.bulk(item);
  // Add before removing, so that a failed allocation loses nothing.
  if (target !== source || isFromLeft !== isToLeft) {
    target.insert(isToLeft ? 0 : target.size, target === source ? item.clone() : item);
    source.removeRange(isFromLeft ? 0 : source.size - 1, 1);
  }
  ctx.changed(target, isToLeft ? 'lpush' : 'rpush');
  ctx.changed(source, isFromLeft ? 'lpop' : 'rpop');
  ctx.propagateAs('LMOVE', args[1], args[2], isFromLeft ? 'LEFT' : 'RIGHT', isToLeft ? 'LEFT' : 'RIGHT');
}

const lmove: Handler = (ctx, args, reply) => {
  move(ctx, args, reply, either(args[3], 'left', 'right'), either(args[4], 'left', 'right'), args.at(5));
};

const rpoplpush: Handler = (ctx, args, reply) => move(ctx, args, reply, false, true, args.at(3));

const pushing = { arity: -3, keys: firstKey('RW insert'), flags: FAST_GROW };
const popping = { arity: -2, keys: firstKey('RW access delete'), flags: FAST_WRITE };
const waitingToPop: CommandSpec = {
  arity: -3,
  keys: [keysFrom(1, 'RW access delete', { last: -2 })],
  flags: [...WRITE, 'blocking'],
};
const moving = { keys: [keyAt(1, 'RW access delete'), keyAt(2, 'RW insert')], flags: GROW };
const waitingToMove = { ...moving, flags: [...GROW, 'blocking'] as const };

export const listEndCommands: Declaration[] = [
  command('LPUSH key element...', pushing, push(true, true)),
  command('RPUSH key element...', pushing, push(false, true)),
  command('LPUSHX key element...', pushing, push(true, false)),
  command('RPUSHX key element...', pushing, push(false, false)),
  command('LPOP key [count]', popping, pop(true)),
  command('RPOP key [count]', popping, pop(false)),
  command('BLPOP key... timeout', waitingToPop, blockingPop(true)),
  command('BRPOP key... timeout', waitingToPop, blockingPop(false)),
  command('LMOVE source destination LEFT|RIGHT LEFT|RIGHT', { ...moving, arity: 5 }, lmove),
  command('BLMOVE source destination LEFT|RIGHT LEFT|RIGHT timeout', { ...waitingToMove, arity: 6 }, lmove),
  command('RPOPLPUSH source destination', { ...moving, arity: 3 }, rpoplpush),
  command('BRPOPLPUSH source destination timeout', { ...waitingToMove, arity: 4 }, rpoplpush),
  ...multiPopCommands('LMPOP', ListValue, ['left', 'right'], takeUpTo),
];
