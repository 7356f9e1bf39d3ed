import { INT64_MAX } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import { failure, noSuchKey, syntaxError } from '../errors.ts';
import type { ItemVisitor } from '../memory/sequence.ts';
import { ListValue } from '../types/list.ts';
import { either, integer, integerAtLeast, integerBetween, spanBetween } from './arguments.ts';
import { command, FAST_READ, GROW, READ, WRITE, type Args, type Family, type Handler } from './command.ts';
import { replyWithFound } from './gathering.ts';
import { firstKey } from './key-specs.ts';
import { listEndCommands } from './list-ends.ts';

/** A negative index counts from the tail. */
function resolveIndex(index: number, { size }: ListValue): number | undefined {
  return index >= -size && index < size ? (index < 0 ? size + index : index) | 0 : undefined;
}

const lrange: Handler = (ctx, args, reply) => {
  const first = integer(args[2]);
  const last = integer(args[3]);
  const list = ctx.db.forRead(args[1], ListValue);
  const { from, count } = spanBetween(first, last, list?.size ?? 0);
  reply.array(count);
  list?.items.walk(from, count, false, (item) => reply.bulk(item));
};

const lset: Handler = (ctx, args, reply) => {
  const list = ctx.db.forWrite(args[1], ListValue);
  if (!list) throw noSuchKey();
  const index = resolveIndex(integer(args[2]), list);
  list.expect(args[3]);
  if (index === undefined) throw failure('index out of range');
  list.replace(index, args[3]);
  ctx.changed(list, 'lset');
  reply.ok();
};

const linsert: Handler = (ctx, args, reply) => {
  const isBefore = either(args[2], 'before', 'after');
  const list = ctx.db.forWrite(args[1], ListValue);
  if (!list) return reply.integer(0);
  list.expect(args[4]);
  let pivotIndex = 0;
  const stop: ItemVisitor = (_item, passed) => {
    pivotIndex = passed;
    return true;
  };
  if (!list.items.walk(0, list.size, false, stop, args[3])) return reply.integer(-1);
  list.insert(isBefore ? pivotIndex : pivotIndex + 1, args[4]);
  ctx.changed(list, 'linsert');
  reply.integer(list.size);
};

const lrem: Handler = (ctx, args, reply) => {
  const count = integer(args[2]);
  const list = ctx.db.forWrite(args[1], ListValue);
  if (!list) return reply.integer(0);
  const removed = list.removeCopies(args[3], Math.abs(count) || list.size, count < 0);
  if (removed > 0) ctx.changed(list, 'lrem');
  reply.integer(removed);
};

const ltrim: Handler = (ctx, args, reply) => {
  const first = integer(args[2]);
  const last = integer(args[3]);
  const list = ctx.db.forWrite(args[1], ListValue);
  if (list) {
    const { from, count } = spanBetween(first, last, list.size);
    list.removeRange(from + count, list.size - from - count);
    list.removeRange(0, from);
    ctx.changed(list, 'ltrim');
  }
  reply.ok();
};

function parseSearch(args: Args): { rank: number; count: number | undefined; maxLength: number } {
  let rank = 1;
  let count: number | undefined;
  let maxLength = 0;
  for (let index = 3; index < args.length; index += 2) {
    const word = index + 1 < args.length ? keyword(args[index]) : '';
    if (word === 'rank') rank = integerBetween(args[index + 1], -INT64_MAX, INT64_MAX);
    else if (word === 'count') count = integerAtLeast(args[index + 1], 0, "COUNT can't be negative");
    else if (word === 'maxlen') maxLength = integerAtLeast(args[index + 1], 0, "MAXLEN can't be negative");
    else throw syntaxError();
    if (rank === 0) {
      throw failure(
        "RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list",
      );
    }
  }
  return { rank, count, maxLength };
}

const lpos: Handler = (ctx, args, reply) => {
  const { rank, count, maxLength } = parseSearch(args);
  const list = ctx.db.forRead(args[1], ListValue);
  const search = (visit: (index: number) => void): void => {
    if (!list) return;
    const isBackward = rank < 0;
    const first = isBackward ? list.size - 1 : 0;
    let skipped = Math.abs(rank) - 1;
    let wanted = (count ?? 1) || list.size;
    const consider: ItemVisitor = (_item, passed) => {
      if (skipped-- > 0) return false;
      visit(isBackward ? first - passed : passed);
      return --wanted === 0;
    };
    list.items.walk(first, Math.min(maxLength || list.size, list.size), isBackward, consider, args[2]);
  };
  const announce = (found: number): void => {
    if (count !== undefined) reply.array(found);
    else if (found === 0) reply.null();
  };
  replyWithFound(search, announce, (index) => reply.integer(index));
};

const reads = firstKey('RO access');

export const lists: Family = {
  group: 'list',
  category: 'list',
  commands: [
    command('LLEN key', { arity: 2, keys: firstKey('RO'), flags: FAST_READ }, (ctx, args, reply) => {
      reply.integer(ctx.db.forRead(args[1], ListValue)?.size ?? 0);
    }),

    command('LINDEX key index', { arity: 3, keys: reads, flags: READ }, (ctx, args, reply) => {
      const list = ctx.db.forRead(args[1], ListValue);
      const index = list && resolveIndex(integer(args[2]), list);
      reply.bulkOrNull(index === undefined ? undefined : list?.items.at(index));
    }),

    command('LRANGE key start stop', { arity: 4, keys: reads, flags: READ }, lrange),
    command(
      'LPOS key element [RANK rank] [COUNT count] [MAXLEN length]',
      { arity: -3, keys: reads, flags: READ },
      lpos,
    ),
    command('LSET key index element', { arity: 4, keys: firstKey('RW update'), flags: GROW }, lset),
    command(
      'LINSERT key BEFORE|AFTER pivot element',
      { arity: 5, keys: firstKey('RW insert'), flags: GROW },
      linsert,
    ),
    command('LREM key count element', { arity: 4, keys: firstKey('RW delete'), flags: WRITE }, lrem),
    command('LTRIM key start stop', { arity: 4, keys: firstKey('RW delete'), flags: WRITE }, ltrim),
    ...listEndCommands,
  ],
};
