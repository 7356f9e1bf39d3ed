/** Redis records a few plain commands, for replicas and in its AOF, in forms that Redis 7.2 takes from no client. */
import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Args } from '../commands/command.ts';

const HSET = Slice.fromText('HSET');

/** Gives a recorded command in a form that the engine has, if it has one. */
export function inKnownForm(name: string, args: Args): Args {
  if (args.length < 6) return args;
  if (name === 'hsetex') return asHset(args);
  return name === 'xadd' || name === 'xtrim' ? withoutLimit(args) : args;
}

/** Redis 8 records HINCRBYFLOAT as `HSETEX key KEEPTTL FIELDS 1 field value`. Here no field has a TTL to keep. */
function asHset(args: Args): Args {
  const fieldsAt = keyword(args[2]) === 'keepttl' ? 3 : 2;
  const pairs = args.slice(fieldsAt + 2);
  const isPlain =
    keyword(args[fieldsAt]) === 'fields' && args[fieldsAt + 1].text() === String(pairs.length / 2);
  return isPlain ? [HSET, args[1], ...pairs] : args;
}

/** An approximate trim is recorded as the exact one that it came to, with its LIMIT left in and meaning nothing. */
function withoutLimit(args: Args): Args {
  const limits = new Set<number>();
  for (let at = 2; at + 1 < args.length;) {
    const word = keyword(args[at]);
    if (word === 'limit') limits.add(at++).add(at++);
    else if (word === 'nomkstream') at++;
    else if (word === 'maxlen' || word === 'minid') at += /^[=~]$/.test(keyword(args[at + 1])) ? 3 : 2;
    else break;
  }
  return limits.size === 0 ? args : args.filter((_, at) => !limits.has(at));
}
