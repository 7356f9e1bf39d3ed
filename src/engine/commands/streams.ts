import { keyword } from '../../bytes/keyword.ts';
import { syntaxError } from '../errors.ts';
import { StreamValue } from '../types/stream.ts';
import { integer } from './arguments.ts';
import { command, FAST_READ, READ, type Family, type Handler } from './command.ts';
import { firstKey } from './key-specs.ts';
import { rangeEnd, rangeStart } from './stream-arguments.ts';
import { xgroup } from './stream-groups.ts';
import { xinfo } from './stream-info.ts';
import { streamPendingCommands } from './stream-pending.ts';
import { streamReadCommands } from './stream-reads.ts';
import { writeRange } from './stream-replies.ts';
import { streamWriteCommands } from './stream-writes.ts';

function range(isBackward: boolean): Handler {
  return (ctx, args, reply) => {
    const start = rangeStart(args[isBackward ? 3 : 2]);
    const end = rangeEnd(args[isBackward ? 2 : 3]);
    let most = Infinity;
    for (let index = 4; index < args.length; index += 2) {
      if (keyword(args[index]) !== 'count' || index + 1 === args.length) throw syntaxError();
      most = integer(args[index + 1]);
    }
    const entries = ctx.db.forRead(args[1], StreamValue)?.entries;
    if (!entries) reply.array(0);
    else if (most <= 0) reply.nullArray();
    else if (isBackward) writeRange(reply, entries.upTo(end), start, most, true);
    else writeRange(reply, entries.from(start), end, most);
  };
}

const ranging = { arity: -4, keys: firstKey('RO access'), flags: READ };

export const streams: Family = {
  group: 'stream',
  category: 'stream',
  commands: [
    command('XLEN key', { arity: 2, keys: firstKey('RO'), flags: FAST_READ }, (ctx, args, reply) =>
      reply.integer(ctx.db.forRead(args[1], StreamValue)?.entries.length ?? 0),
    ),
    command('XRANGE key start end [COUNT count]', ranging, range(false)),
    command('XREVRANGE key end start [COUNT count]', ranging, range(true)),
    ...streamWriteCommands,
    ...streamReadCommands,
    ...streamPendingCommands,
    xgroup,
    xinfo,
  ],
};
