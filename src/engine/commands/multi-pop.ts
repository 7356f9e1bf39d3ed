/** What the commands that pop from the first of several lists or sorted sets share, blocking or not. */
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import { syntaxError } from '../errors.ts';
import type { Value, ValueType } from '../keyspace/value.ts';
import { either, integerAtLeast, timeoutMs } from './arguments.ts';
import { command, WRITE, type Args, type Declaration, type Handler } from './command.ts';
import { countedKeys } from './key-specs.ts';

/** The first of the keys that exists. If there is none, this answers, or blocks when it is given a timeout. */
export function firstOrWait<Handle extends Value>(
  ctx: Context,
  args: Args,
  reply: Reply,
  type: ValueType<Handle>,
  keys: readonly Slice[],
  waitMs: number | undefined,
): Handle | undefined {
  for (const key of keys) {
    const value = ctx.db.forWrite(key, type);
    if (value) return value;
  }
  if (
    waitMs === undefined ||
    !ctx.engine.blocking.block(ctx, { keys, timeoutMs: waitMs, args, type: type.code })
  ) {
    reply.nullArray();
  }
  return undefined;
}

/** LMPOP and BLMPOP, or ZMPOP and BZMPOP. `pop` writes the array of what it takes from the first or second end. */
export function multiPopCommands<Handle extends Value>(
  name: string,
  type: ValueType<Handle>,
  ends: readonly [string, string],
  pop: (ctx: Context, value: Handle, isFirstEnd: boolean, count: number, reply: Reply) => void,
): Declaration[] {
  const handlerFor = (countAt: number): Handler => {
    return (ctx, args, reply) => {
      const endAt = countAt + 1 + integerAtLeast(args[countAt], 1, 'numkeys should be greater than 0');
      if (endAt >= args.length) throw syntaxError();
      const isFirstEnd = either(args[endAt], ...ends);
      let count = 1;
      if (args.length > endAt + 1) {
        if (keyword(args[endAt + 1]) !== 'count' || args.length === endAt + 2) throw syntaxError();
        count = integerAtLeast(args[endAt + 2], 1, 'count should be greater than 0');
        if (args.length > endAt + 3) throw syntaxError();
      }
      const waitMs = countAt === 2 ? timeoutMs(args[1], ctx.nowMs) : undefined;
      const value = firstOrWait(ctx, args, reply, type, args.slice(countAt + 1, endAt), waitMs);
      if (!value) return;
      reply.array(2);
      reply.bulk(value.entry.key);
      pop(ctx, value, isFirstEnd, count, reply);
    };
  };
  const syntax = `numkeys key... ${ends.join('|').toUpperCase()} [COUNT count]`;
  return [
    command(
      `${name} ${syntax}`,
      { arity: -4, keys: [countedKeys(1, 'RW access delete')], flags: WRITE },
      handlerFor(1),
    ),
    command(
      `B${name} timeout ${syntax}`,
      { arity: -5, keys: [countedKeys(2, 'RW access delete')], flags: [...WRITE, 'blocking'] },
      handlerFor(2),
    ),
  ];
}
