import { keyword } from '../../bytes/keyword.ts';
import { EMPTY_SLICE, Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import { failure, syntaxError } from '../errors.ts';
import { StringValue } from '../types/string.ts';
import { integer } from './arguments.ts';
import { command, READ, type Declaration } from './command.ts';
import { keysFrom } from './key-specs.ts';

/** A run of bytes that both strings share, by where it starts in each. */
interface Match {
  left: number;
  right: number;
  length: number;
}

/** The runs that make up a longest common subsequence, last first. */
function findMatches(left: Slice, right: Slice): Match[] {
  const width = right.length + 1;
  const lengths = new Uint32Array((left.length + 1) * width);
  for (let row = 1; row <= left.length; row++) {
    const byte = left.at(row - 1);
    for (let column = 1, cell = row * width + 1; column < width; column++, cell++) {
      lengths[cell] =
        byte === right.at(column - 1)
          ? lengths[cell - width - 1] + 1
          : Math.max(lengths[cell - width], lengths[cell - 1]);
    }
  }

  const matches: Match[] = [];
  for (let row = left.length, column = right.length; row > 0 && column > 0;) {
    if (left.at(row - 1) === right.at(column - 1)) {
      const last = matches.at(-1);
      const length = last?.left === row && last.right === column ? matches.pop()!.length + 1 : 1;
      matches.push({ left: --row, right: --column, length });
    } else if (lengths[(row - 1) * width + column] > lengths[row * width + column - 1]) row--;
    else column--;
  }
  return matches;
}

function replyWithMatch(reply: Reply, { left, right, length }: Match, showsLength: boolean): void {
  reply.array(showsLength ? 3 : 2);
  for (const start of [left, right]) {
    reply.array(2);
    reply.integer(start);
    reply.integer(start + length - 1);
  }
  if (showsLength) reply.integer(length);
}

export const lcs: Declaration = command(
  'LCS key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]',
  { arity: -3, keys: [keysFrom(1, 'RO access', { last: 1 })], flags: READ },
  (ctx, args, reply) => {
    const entries = [ctx.db.read(args[1]), ctx.db.read(args[2])];
    if (entries.some((entry) => entry && entry.type !== StringValue.code)) {
      throw failure('The specified keys must contain string values');
    }
    const options = new Set<string>();
    let shortest = 0;
    for (let index = 3; index < args.length; index++) {
      const word = keyword(args[index]);
      if (word === 'minmatchlen' && index + 1 < args.length) shortest = integer(args[++index]);
      else if (word === 'len' || word === 'idx' || word === 'withmatchlen') options.add(word);
      else throw syntaxError();
    }
    if (options.has('len') && options.has('idx')) {
      throw failure('If you want both the length and indexes, please just use IDX.');
    }
    const [left, right] = entries.map((entry) => entry?.value() ?? EMPTY_SLICE);
    if ((left.length + 1) * (right.length + 1) * 4 > ctx.engine.config.settings['proto-max-bulk-len']) {
      throw failure('Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len');
    }

    const matches = findMatches(left, right);
    const common = Buffer.concat(
      matches.map((match) => left.sub(match.left, match.left + match.length).view()).reverse(),
    );
    if (options.has('len')) return reply.integer(common.length);
    if (!options.has('idx')) return reply.bulk(Slice.of(common));
    const shown = matches.filter((match) => match.length >= shortest);
    reply.map(2);
    reply.text('matches');
    reply.array(shown.length);
    for (const match of shown) replyWithMatch(reply, match, options.has('withmatchlen'));
    reply.text('len');
    reply.integer(common.length);
  },
);
