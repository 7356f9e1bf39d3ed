import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError } from '../errors.ts';
import type { Database } from '../keyspace/database.ts';
import { integer, integerBetween } from './arguments.ts';
import { command, FAST_READ, FAST_WRITE, WRITE, type Declaration, type Family } from './command.ts';

const INT32_MAX = 2 ** 31 - 1;

function numbered(ctx: Context, index: number): Database {
  const { databases } = ctx.engine.keyspace;
  if (index < 0 || index >= databases.length) throw failure('DB index is out of range');
  return databases[index];
}

export function databaseAt(ctx: Context, arg: Slice): Database {
  return numbered(ctx, integerBetween(arg, -INT32_MAX - 1, INT32_MAX));
}

function swapIndex(arg: Slice, complaint: string): number {
  const index = integer(arg, complaint);
  if (index !== (index | 0)) throw failure(complaint);
  return index;
}

/** Keys go at once either way, and large amounts of memory are always freed in the background. */
function flushCommand(name: string, choose: (ctx: Context) => readonly Database[]): Declaration {
  return command(
    `${name} [ASYNC|SYNC]`,
    { arity: -1, flags: WRITE, categories: ['dangerous'] },
    (ctx, args, reply) => {
      if (args.length > 2 || (args.length === 2 && !/^a?sync$/.test(keyword(args[1])))) throw syntaxError();
      ctx.engine.keyspace.flush(choose(ctx));
      ctx.changedData();
      reply.ok();
    },
  );
}

export const databases: Family = {
  group: 'server',
  category: 'keyspace',
  commands: [
    command('DBSIZE', { arity: 1, flags: FAST_READ }, (ctx, _args, reply) => reply.integer(ctx.db.size)),
    flushCommand('FLUSHDB', (ctx) => [ctx.db]),
    flushCommand('FLUSHALL', (ctx) => ctx.engine.keyspace.databases),

    command(
      'SWAPDB index1 index2',
      { arity: 3, flags: FAST_WRITE, categories: ['dangerous'] },
      (ctx, args, reply) => {
        const first = swapIndex(args[1], 'invalid first DB index');
        const second = swapIndex(args[2], 'invalid second DB index');
        ctx.engine.keyspace.swap(numbered(ctx, first), numbered(ctx, second));
        ctx.changedData();
        reply.ok();
      },
    ),
  ],
};
